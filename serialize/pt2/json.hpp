// A view of parsed JSON whose accessors throw an `Error`. It keeps simdjson's large header in one source file.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rewrite::pt2 {

/// Valid, like the strings that it returns, as long as its `JsonDocument`.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  /// These two search the object; use `members` to look up many keys. A member that is null counts as missing.
  [[nodiscard]] std::optional<Json> find(std::string_view key) const;
  [[nodiscard]] Json operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Member> members() const;
  /// The only member of an object, which is how an export spells a union.
  [[nodiscard]] Member choice() const;
  [[nodiscard]] std::vector<Json> items() const;

  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string_view string() const;
  /// As JSON again.
  [[nodiscard]] std::string text() const;

 private:
  friend class JsonDocument;
  using Handle = std::array<std::uintptr_t, 2>;  ///< the bits of a `simdjson::dom::element`

  explicit Json(Handle handle) : handle_(handle) {}

  Handle handle_;
};

class JsonDocument {
 public:
  /// `name` is for the error if the text is no JSON, or nests deeper than 1024 levels.
  JsonDocument(std::string_view text, std::string_view name);

  [[nodiscard]] Json root() const;

 private:
  struct Parsed;
  std::shared_ptr<Parsed> parsed_;
};

}  // namespace rewrite::pt2
