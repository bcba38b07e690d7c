// The two ways in which a command stream gives no result.
#pragma once

#include <string>
#include <utility>

#include "ir/support/diagnostic.hpp"

namespace rewrite::ethos_u {

/// The stream is wrong: on a chip it would fail, or give results that its inputs don't determine.
class StreamFault : public Error {
 public:
  using Error::Error;
};

/// The stream may be right, but it has a command, a mode or a size that the simulator doesn't model.
class UnknownCommand : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[nodiscard]] StreamFault fault(fmt::format_string<Args...> format, Args&&... args) {
  return StreamFault(fmt::format(format, std::forward<Args>(args)...));
}

/// The text names the thing that isn't modelled.
template <typename... Args>
[[nodiscard]] UnknownCommand unknown(fmt::format_string<Args...> format, Args&&... args) {
  return UnknownCommand("the simulator doesn't model " + fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `action`, and puts `describe()` before the message of either kind of failure.
template <typename Describe, typename Action>
auto blaming(const Describe& describe, const Action& action) {
  try {
    return action();
  } catch (const StreamFault& failure) {
    throw StreamFault(describe() + ": " + failure.message());
  } catch (const UnknownCommand& failure) {
    throw UnknownCommand(describe() + ": " + failure.message());
  }
}

}  // namespace rewrite::ethos_u
