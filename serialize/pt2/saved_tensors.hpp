// The tensors in what `torch.save` writes: the example inputs of an export and, before PyTorch 2.9, its weights.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "serialize/pt2/pickle.hpp"
#include "serialize/pt2/tensor_meta.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite::pt2 {

class SavedTensors {
 public:
  /// An object in the pickle. A tensor that was saved in two places is one object.
  using Handle = std::size_t;

  explicit SavedTensors(const Bytes& file);

  /// The tensors in the saved tuples, lists and dicts, depth first.
  [[nodiscard]] std::vector<Handle> flattened() const;
  /// The values of the saved dict.
  [[nodiscard]] std::unordered_map<std::string_view, Handle> by_name() const;
  [[nodiscard]] Handle root() const { return pickle_.root; }
  /// What these attributes lead to from a tensor subclass, one after another.
  [[nodiscard]] Handle inner(Handle handle, std::span<const std::string_view> attributes) const;
  /// Throws unless it is a plain tensor or parameter.
  [[nodiscard]] StoredTensor tensor(Handle handle);

 private:
  using Object = Pickle::Object;

  [[nodiscard]] const Object& item(const Object& container, std::size_t position, Object::Kind kind) const;
  [[nodiscard]] Shape integers(const Object& sequence) const;

  ZipArchive archive_;
  std::string root_;
  Bytes pickled_;
  Pickle pickle_;
  std::unordered_map<std::string_view, Bytes> storages_;  ///< those read so far
};

}  // namespace rewrite::pt2
