#include "patterns/types/type_checker.hpp"

#include <utility>

#include "patterns/syntax/file_parser.hpp"
#include "patterns/types/static_types.hpp"

namespace rewrite {

using Base = AttrType::Base;

void TypeChecker::check(Function& function) {
  Progress& progress = progress_[&function];
  if (progress == Progress::Done) return;
  if (progress == Progress::Started) {
    throw error("`{}` calls itself", function.name)
        .at(function.span)
        .with_help("loop with a comprehension and `carry`");
  }
  progress = Progress::Started;
  try {
    parse_unread(function);
    const AttrType type = check_body(function);
    if (function.result_type) require_fit(type, *function.result_type, function.result.span, "the result");
    function.result_type = function.result_type.value_or(type);
  } catch (const Error&) {
    progress = Progress::Done;  // so that its mistake is reported once
    throw;
  }
  progress = Progress::Done;
}

void TypeChecker::check(const OpDef& op) {
  const auto found = definitions_.find(&op);
  if (found == definitions_.end()) return;
  Function& definition = *found->second.function;
  const bool was_unread = definition.unread != nullptr;
  check(definition);
  const AttrType type = definition.result_type.value_or(AttrType());
  if (op.returns_list != (type.depth > 0)) {
    // Graphs may already have been built on what its head says.
    if (was_unread) throw error("a shipped op that gives a list must state `-> tensor[]`").at(definition.span);
    found->second.op->returns_list = type.depth > 0;
  }
  require_fit(type.item(), {Base::Tensor}, definition.result.span, "an op's result");
}

void TypeChecker::check_head(Rule& rule) const {
  if (rule.pattern.kind != Pattern::Kind::Op || rule.pattern.result) {
    throw error("a rule's pattern is an op with its arguments")
        .at(rule.pattern.span)
        .with_help("`result` names its value");
  }
  rule.root = &ops_.named_at(rule.pattern.name, rule.pattern.span);
  if (rule.root->has(Trait::Pinned)) throw error("`{}` can't be replaced", rule.root->name).at(rule.pattern.span);
  if (!rule.phase) rule.phase = rule.root->vocabulary == Vocabulary::Framework ? Phase::Import : Phase::Canonicalize;
}

void TypeChecker::check(Rule& rule) {
  if (rule.is_definition) return check(*rule.root);
  if (std::exchange(progress_[&rule.body], Progress::Done) == Progress::Done) return;
  parse_unread(rule);
  check(*rule.root);
  const AttrType result = rule.root->returns_list ? AttrType{Base::Tensor}.list() : AttrType{Base::Tensor};
  require_fit(check_pattern_and_body(rule, result), result, rule.body.result.span, "the replacement");
}

}  // namespace rewrite
