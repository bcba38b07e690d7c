// Reading Python's pickles as inert data: a global is only a name, and a call is only a record of its arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace rewrite::pt2 {

/// Enough for the weights of any model, at about 12 for each tensor.
constexpr std::size_t kMaxPickledObjects = std::size_t{1} << 22;

/// Objects refer to each other by index, and may do so in a cycle. Their text points into the pickle's bytes.
struct Pickle {
  struct Object {
    enum class Kind : std::uint8_t {
      Other,         ///< None, a float or a huge int, whose values are never needed
      Int,           ///< or a bool
      String,        ///< in `text`
      Sequence,      ///< a tuple or a list, of `items`
      Dict,          ///< keys and values alternate in `items`
      Global,        ///< `text` is the module, a newline and the name
      Call,          ///< `text` is that of the callee, and `items` holds the tuple of arguments
      PersistentId,  ///< `items` holds the id
    };

    Kind kind = Kind::Other;
    std::int64_t number = 0;
    std::string_view text;
    std::vector<std::size_t> items;
  };

  std::vector<Object> objects;
  std::size_t root = 0;
};

/// Takes the part of protocol 2 that `torch.save` uses for tensors in tuples, lists and dicts.
[[nodiscard]] Pickle read_pickle(std::string_view bytes);

}  // namespace rewrite::pt2
