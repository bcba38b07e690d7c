#include "patterns/types/type_checker.hpp"

#include <utility>

#include "patterns/engine/terms.hpp"
#include "patterns/syntax/file_parser.hpp"
#include "patterns/types/body_checker.hpp"
#include "patterns/types/static_types.hpp"

namespace rewrite {

using Base = AttrType::Base;

namespace {

class OpenCheck {
 public:
  explicit OpenCheck(int& count) : count_(++count) {}
  OpenCheck(const OpenCheck&) = delete;
  OpenCheck& operator=(const OpenCheck&) = delete;
  ~OpenCheck() { --count_; }

 private:
  int& count_;
};

}  // namespace

void TypeChecker::check(Function& function) {
  if (function.cases.empty()) {
    check_once(function);
  } else if (std::exchange(progress_[&function], Progress::Done) == Progress::NotYet) {
    waiting_.push_back(&function);
  }
  check_waiting_analyses();
}

void TypeChecker::check_waiting_analyses() {
  while (open_checks_ == 0 && !waiting_.empty()) {
    Function& analysis = *waiting_.back();
    waiting_.pop_back();
    for (Function& each : analysis.cases) {
      each.result_type = analysis.result_type;
      check_once(each);
      if (!each.looks_around) continue;
      throw error("the analysis `{}` can't ask about readers or the target", analysis.name)
          .at(*each.looks_around)
          .with_note("its facts are kept until what their tensors are computed from changes");
    }
  }
}

void TypeChecker::check_once(Function& function) {
  Progress& progress = progress_[&function];
  if (progress == Progress::Done) return;
  const bool is_named_pattern = function.pattern && !function.result_type;
  if (progress == Progress::Started) {
    throw error("`{}` calls itself", function.name)
        .at(function.span)
        .with_help("loop with a comprehension and `carry`, or follow operands with an `analysis`");
  }
  progress = Progress::Started;
  try {
    if (open_checks_ == kMaxNesting * 5) throw error("calls nest deeper than the limit").at(function.span);
    const OpenCheck open(open_checks_);
    parse_unread(function);
    BodyChecker checker(*this, function);
    if (is_named_pattern) {
      checker.check_named_pattern();
    } else {
      for (const Param& param : function.params) checker.bind(param.name, param.type);
      const AttrType type = checker.check_body();
      if (function.result_type) require_fit(type, *function.result_type, function.result.span, "the result");
      function.result_type = function.result_type.value_or(type);
    }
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

Function* TypeChecker::named_pattern(const Pattern& pattern) const {
  Function* function = modules_.find(pattern.name, pattern.span);
  return function != nullptr && function->pattern ? function : nullptr;
}

const OpDef& TypeChecker::op_of(const Pattern& pattern) const {
  if (const OpDef* op = ops_.find(pattern.name)) return *op;
  if (modules_.at(pattern.span).version == 1) return ops_.named_at(pattern.name, pattern.span);
  if (modules_.find(pattern.name, pattern.span) != nullptr)
    throw error("`{}` is a function, and a pattern can't compute", pattern.name).at(pattern.span);
  std::vector<std::string_view> names = ops_.names();
  for (const std::string_view name : modules_.names(pattern.span)) names.push_back(name);
  const std::string way = modules_.way_to(pattern.name);
  throw error("there is no op or pattern `{}`", pattern.name)
      .at(pattern.span)
      .with_help(way.empty() ? did_you_mean(pattern.name, names) : way);
}

void TypeChecker::add_roots(const Pattern& pattern, Rule& rule, int depth) const {
  using enum Pattern::Kind;
  const auto add = [&](const OpDef& op) {
    if (op.has(Trait::Pinned)) throw error("`{}` can't be replaced", op.name).at(pattern.span);
    if (!rule.is_rooted_at(op)) rule.roots.push_back(&op);
  };
  const bool is_call = pattern.kind == Op || pattern.kind == Named;
  const bool wraps = pattern.kind == Bind || pattern.kind == Same || pattern.kind == Only || pattern.kind == Every ||
                     pattern.kind == Roots;
  if (is_call && !pattern.result) {
    const Function* named = named_pattern(pattern);
    if (named == nullptr) return add(op_of(pattern));
    if (depth == kMaxNesting) throw error("`{}` calls itself", named->name).at(named->span);
    add_roots(named->pattern.value(), rule, depth + 1);
  } else if (pattern.kind == Either) {
    for (const Pattern& side : pattern.parts) add_roots(side, rule, depth);
  } else if (pattern.kind == Sum || pattern.kind == Product) {
    for (const OpDef* op : ops_opened_by(pattern.kind)) add(*op);
  } else if (wraps && !pattern.parts.empty() && (rule.version > 1 || rule.is_claim)) {
    add_roots(pattern.parts.front(), rule, depth);
  } else if (rule.is_claim) {
    for (const OpDef* op : ops_.all()) {
      const bool is_step = op->vocabulary != Vocabulary::Framework && !op->has(Trait::Pinned) && op->name != "const";
      if (is_step && !op->returns_list && !rule.is_rooted_at(*op)) rule.roots.push_back(op);
    }
  } else {
    throw error("a rule's pattern is an op with its arguments").at(pattern.span).with_help("`result` names its value");
  }
}

void TypeChecker::check_head(Rule& rule) const {
  add_roots(rule.pattern, rule, 0);
  rule.root = rule.roots.front();
  if (!rule.phase) rule.phase = rule.root->vocabulary == Vocabulary::Framework ? Phase::Import : Phase::Canonicalize;
}

void TypeChecker::check(Rule& rule) {
  if (rule.is_definition) return check(*rule.root);
  if (std::exchange(progress_[&rule.body], Progress::Done) == Progress::Done) return;
  parse_unread(rule);
  check(*rule.root);
  const bool is_one_op = rule.pattern.kind == Pattern::Kind::Op && named_pattern(rule.pattern) == nullptr;
  for (const OpDef* root : rule.roots) {
    if (!root->returns_list || is_one_op) continue;
    throw error("`{}` has several results, so it must be the whole root of a rule", root->name).at(rule.pattern.span);
  }
  const AttrType result =
      rule.root->returns_list || rule.has_several_roots() ? AttrType{Base::Tensor}.list() : AttrType{Base::Tensor};
  BodyChecker checker(*this, rule.body);
  checker.bind("result", result);
  rule.orders = checker.check_whole_pattern(rule.pattern, {Base::Tensor});
  require_fit(checker.check_body(), result, rule.body.result.span, "the replacement");
}

}  // namespace rewrite
