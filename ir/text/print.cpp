#include "ir/text/print.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <unordered_set>

#include <range/v3/view/enumerate.hpp>

#include "ir/order.hpp"
#include "ir/regions.hpp"
#include "ir/support/words.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/signature.hpp"

namespace rewrite {
namespace {

/// Longer constants are written as their bytes, which is shorter and quicker to read back.
constexpr std::int64_t kMostElementsAsNumbers = 256;
constexpr std::size_t kLongestNestedTerm = 70;
constexpr std::size_t kLongestListInMessage = 8;
constexpr std::size_t kAmpleLineLength = 48;

std::string print_element(const Tensor& tensor, std::int64_t index) {
  const Attr element = tensor.at(index);
  if (!element.is_float() || tensor.dtype() == DType::F64 || !std::isfinite(element.real())) return to_string(element);
  const std::string shortest = fmt::format("{}", static_cast<float>(element.real()));
  return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

std::string print_contents(const Tensor& tensor, std::int64_t most_elements) {
  if (tensor.is_splat()) return "{" + print_element(tensor, 0) + "}";
  if (tensor.size() > most_elements) return "{...}";
  std::string text = "{";
  if (tensor.size() <= kMostElementsAsNumbers) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) text += (i > 0 ? ", " : "") + print_element(tensor, i);
    return text + "}";
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  text += '"';
  for (const std::byte byte : tensor.bytes().span()) {
    text += kDigits[static_cast<unsigned>(byte) >> 4];
    text += kDigits[static_cast<unsigned>(byte) & 15];
  }
  return text + "\"}";
}

/// Takes a tensor or a region.
using PrintValue = std::function<std::string(const Attr&)>;

std::string print_argument(const Attr& argument, const PrintValue& print_value, std::size_t longest_list) {
  if (argument.is_value() || argument.is_region()) return print_value(argument);
  if (!argument.is_list()) return to_string(argument);
  std::string text = "[";
  for (const auto& [i, item] : ranges::views::enumerate(argument.list())) {
    if (i > 0) text += argument.holds_values() ? ", " : ",";
    if (i == longest_list) return text + "...]";
    text += print_argument(item, print_value, longest_list);
  }
  return text + "]";
}

/// Tensors and the first attribute go by position, the rest by name, and defaults are left out.
std::string print_call(const Graph& graph, NodeId node, const PrintValue& print_value, std::size_t longest_list) {
  const OpDef& op = graph.op(node);
  std::string text = op.name + "(";
  bool positional = true;
  for (const auto& [i, param] : ranges::views::enumerate(op.params)) {
    const Attr argument = graph.argument(node, i);
    const bool is_operand = param.type.base == AttrType::Base::Tensor || param.type.base == AttrType::Base::Operand ||
                            param.type.base == AttrType::Base::Graph;
    if (argument == param.default_value) {
      positional = false;
      continue;
    }
    if (text.back() != '(') text += ", ";
    if (!positional || (!is_operand && param.default_value)) text += param.name + ": ";
    text += print_argument(argument, print_value, longest_list);
    positional = positional && is_operand;
  }
  return text + ")";
}

/// Whether an input can go by its own name, which must not look like one that is made up here.
bool is_plain_name(std::string_view name) {
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  const auto is_letter = [](unsigned char c) { return (c < 0x80 && std::isalnum(c) != 0) || c == '_'; };
  if (name.empty() || is_digit(name.front()) || named_literal(name)) return false;
  const bool made_up = name.size() > 1 && name.front() == 'v' && std::all_of(name.begin() + 1, name.end(), is_digit);
  return !made_up && std::ranges::all_of(name, is_letter);
}

class GraphPrinter {
 public:
  GraphPrinter(const Graph& graph, const PrintOptions& options, std::string& text)
      : graph_(graph), options_(options), text_(text) {}

  /// Appends to the text.
  void print() && {
    print_inputs();
    const std::size_t header = text_.size();
    for (const NodeId node : topological_order(graph_)) {
      if (graph_.result_count(node) > 0 && !graph_.is_input(graph_.result(node))) print_statement(node);
    }
    text_ += text_.size() == header ? " ->" : "\n->";
    if (graph_.outputs().empty()) text_ += " ()";
    for (const Output& output : graph_.outputs()) {
      text_ += &output == graph_.outputs().data() ? " " : ", ";
      if (output.updates) text_ += term(graph_.inputs()[*output.updates].value) + " = ";
      text_ += term(graph_.value_of(output));
    }
  }

 private:
  std::string term(ValueId value) {
    return numbers_[value] > 0 ? "v" + std::to_string(numbers_[value]) : spelled_out_.at(value.index);
  }

  void print_inputs() {
    std::unordered_set<std::string_view> taken;
    text_ += "(";
    for (const Input& input : graph_.inputs()) {
      if (&input != graph_.inputs().data()) text_ += ", ";
      if (is_plain_name(input.name) && taken.insert(input.name).second) {
        text_ += spelled_out_[input.value.index] = input.name;
      } else {
        text_ += fmt::format("v{} {}", numbers_[input.value] = ++named_, string_literal(input.name));
      }
      text_ += ": " + to_string(graph_.type(input.value));
      if (input.state) text_ += " = " + print_contents(input.state, options_.most_elements);
    }
    text_ += ")";
  }

  std::string print_definition(NodeId node) {
    const OpDef& op = graph_.op(node);
    if (const Tensor* constant = graph_.constant(graph_.result(node)))
      return print_constant(*constant, options_.most_elements);
    const std::size_t longest_list = std::max<std::size_t>(options_.most_elements, kMaxRank);
    const auto print_value = [&](const Attr& each) {
      if (each.is_value()) return term(each.value());
      return "{\n    " + indented(print_graph(each.region(), options_), "    ") + "\n  }";
    };
    std::string call = print_call(graph_, node, print_value, longest_list);
    if (!options_.types && op.infers_types()) return call;
    const std::string types = to_string(graph_.result_types(node));
    return call + (graph_.result_count(node) == 1 ? ": " + types : ": (" + types + ")");
  }

  void print_statement(NodeId node) {
    std::string definition = print_definition(node);
    const ValueId first = graph_.result(node);
    if (options_.nested && !graph_.op(node).returns_list && graph_.has_one_use(first) &&
        definition.size() <= kLongestNestedTerm) {
      spelled_out_.emplace(first.index, std::move(definition));
      return;
    }
    if (options_.origins && graph_.origin_id(node) != origin_) {
      origin_ = graph_.origin_id(node);
      const Origin* origin = graph_.origin(node);
      text_ += origin == nullptr
                   ? "\n  @()"
                   : fmt::format("\n  @({}, {}, {}, {})", string_literal(origin->op), string_literal(origin->name),
                                 string_literal(origin->module), string_literal(origin->line));
    }
    for (std::size_t i = 0; i < graph_.result_count(node); ++i) {
      text_ += i == 0 ? "\n  v" : ", v";
      text_ += std::to_string(numbers_[graph_.result(node, i)] = ++named_);
    }
    text_.append(" = ").append(definition);
  }

  const Graph& graph_;
  const PrintOptions& options_;
  std::string& text_;
  IdMap<ValueId, std::uint32_t> numbers_;  ///< 0 for a value in `spelled_out_`
  std::unordered_map<std::uint32_t, std::string> spelled_out_;
  std::uint32_t named_ = 0;
  OriginId origin_;
};

}  // namespace

std::string print_constant(const Tensor& tensor, std::int64_t most_elements) {
  return to_string(tensor.type()) + print_contents(tensor, most_elements);
}

std::string print_graph(const Graph& graph, const PrintOptions& options) {
  std::string text;
  GraphPrinter(graph, options, text).print();
  return text;
}

std::string print_program(const Program& program, const PrintOptions& options) {
  std::string text = fmt::format("version {}\n\ngraph ", nodes_with_regions(program.main).empty() ? 1 : kTextVersion);
  // Room that is never written costs nothing, and growing would hold two copies of a long text.
  text.reserve(kAmpleLineLength * program.main.live_nodes());
  GraphPrinter(program.main, options, text).print();
  for (const auto& [i, delegate] : ranges::views::enumerate(program.delegates)) {
    text += fmt::format("\n\ndelegate {} {} ", i, string_literal(delegate.backend));
    GraphPrinter(delegate.graph, options, text).print();
  }
  text += "\n";
  return text;
}

std::string print_node(const Graph& graph, NodeId node) {
  const auto type_of = [&](const Attr& each) {
    return each.is_value() ? to_string(graph.type(each.value())) : to_string(each);
  };
  return print_call(graph, node, type_of, kLongestListInMessage) + " -> " + to_string(graph.result_types(node));
}

}  // namespace rewrite
