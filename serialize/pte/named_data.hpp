// Data that an ExecuTorch program refers to by a key. It lies in the program, or in `.ptd` files that go with it.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "ir/support/bytes.hpp"

namespace rewrite {

class NamedDataTable {
 public:
  /// Each adds all that a file holds. They throw if it is damaged, or gives a known key other data.
  void add_pte(const Bytes& file);
  void add_ptd(const Bytes& file);

  /// Throws if no file holds it.
  [[nodiscard]] const Bytes& at(std::string_view key) const;

 private:
  void add(std::string_view key, const Bytes& data);

  std::vector<Bytes> files_;  ///< the keys lie in them
  std::map<std::string_view, Bytes> entries_;
};

}  // namespace rewrite
