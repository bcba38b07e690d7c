#include "ir/op.hpp"

#include <algorithm>
#include <stdexcept>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

std::optional<std::size_t> position_of(std::string_view name, const std::vector<Param>& params) {
  const auto found = std::ranges::find(params, name, &Param::name);
  if (found == params.end()) return std::nullopt;
  return found - params.begin();
}

}  // namespace

const Attr& Call::operator[](std::string_view name) const {
  const std::optional<std::size_t> param = op.find_param(name);
  if (!param) throw std::logic_error(fmt::format("{} has no parameter {}", op.name, name));
  return arguments[*param];
}

std::optional<std::size_t> OpDef::find_param(std::string_view param) const { return position_of(param, params); }

std::string OpDef::signature() const { return name + to_string(params); }

std::string to_string(const std::vector<Param>& params) {
  std::string text = "(";
  for (const Param& param : params) {
    text += fmt::format("{}{}: {}", text.size() > 1 ? ", " : "", param.name, to_string(param.type));
    if (param.default_value) text += " = " + to_string(*param.default_value);
  }
  return text + ")";
}

ArgumentBinder::ArgumentBinder(std::string_view callee, const std::vector<Param>& params)
    : callee_(callee), params_(params) {}

std::size_t ArgumentBinder::next(std::string_view name) {
  const auto with_signature = [&](const Error& failure) {
    return failure.with_note(fmt::format("its signature is {}{}", callee_, to_string(params_)));
  };
  std::size_t param = positional_;
  if (name.empty()) {
    if (named_) throw error("an argument without a name can't follow one with a name");
    if (positional_++ == params_.size()) throw with_signature(error("too many arguments for `{}`", callee_));
  } else if (const std::optional<std::size_t> found = position_of(name, params_)) {
    named_ = true;
    param = *found;
  } else {
    const auto names = params_ | ranges::views::transform(&Param::name) | ranges::to<std::vector<std::string_view>>();
    throw with_signature(error("`{}` has no parameter `{}`", callee_, name)).with_help(did_you_mean(name, names));
  }
  if (((given_ >> param) & 1) != 0) throw error("`{}` is given twice", params_[param].name);
  given_ |= std::uint64_t{1} << param;
  return param;
}

bool ArgumentBinder::is_given(std::size_t param) const {
  if (((given_ >> param) & 1) != 0) return true;
  if (params_[param].default_value) return false;
  throw error("`{}` needs an argument for `{}`", callee_, params_[param].name)
      .with_note(fmt::format("its signature is {}{}", callee_, to_string(params_)));
}

}  // namespace rewrite
