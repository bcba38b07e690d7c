// Finding the program, the weights and the example inputs in a .pt2 archive, wherever its release of PyTorch put them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "serialize/pt2/json.hpp"
#include "serialize/pt2/saved_tensors.hpp"
#include "serialize/pt2/tensor_meta.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite::pt2 {

/// The major version of the JSON's schema.
constexpr std::int64_t kSchemaMajor = 8;

class Package {
 public:
  /// Throws unless the file is an export that can be read.
  explicit Package(const Bytes& file);

  [[nodiscard]] Json program() const { return program_.root(); }
  /// Empty if there are none.
  [[nodiscard]] Bytes samples() const;
  /// A parameter, buffer or tensor attribute, by its path in the module. If it is a tensor subclass, `attributes` lead
  /// to a plain tensor inside it.
  [[nodiscard]] StoredTensor weight(std::string_view name, std::span<const std::string_view> attributes = {});

 private:
  /// The names of entries in the archive.
  struct Layout {
    std::string program;
    std::string samples;
    std::string weights;    ///< a JSON index of raw storages beside it, or before PyTorch 2.9 a pickled dict
    std::string constants;  ///< the same
  };

  /// The tensors that one of the last two entries lists.
  struct Store {
    std::string folder;
    std::optional<JsonDocument> index;
    std::unordered_map<std::string_view, Json> raw;
    std::optional<SavedTensors> saved;
    std::unordered_map<std::string_view, SavedTensors::Handle> pickled;
  };

  static Layout find_layout(const ZipArchive& archive);
  [[nodiscard]] Store open_store(const std::string& entry) const;
  StoredTensor raw_weight(const Store& store, Json description, std::span<const std::string_view> attributes);

  ZipArchive archive_;
  Layout layout_;
  JsonDocument program_;
  std::unordered_map<std::string, Store> stores_;             ///< by entry, as they are needed
  std::unordered_map<std::string, Bytes> storages_;           ///< the same
  std::unordered_map<std::string, SavedTensors> subclasses_;  ///< the same
};

}  // namespace rewrite::pt2
