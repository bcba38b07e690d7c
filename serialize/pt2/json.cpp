#include "serialize/pt2/json.hpp"

#include <bit>

#include <simdjson.h>

#include "ir/support/diagnostic.hpp"

namespace rewrite::pt2 {
namespace {

namespace dom = simdjson::dom;

constexpr std::size_t kLongestQuote = 60;

template <typename T, typename Handle>
T get(const Handle& handle, std::string_view wanted) {
  const auto element = std::bit_cast<dom::element>(handle);
  T value{};
  if (element.get(value) != simdjson::SUCCESS) {
    throw error("the export is damaged: expected {}, but found `{}`", wanted,
                simdjson::minify(element).substr(0, kLongestQuote));
  }
  return value;
}

}  // namespace

std::optional<Json> Json::find(std::string_view key) const {
  dom::element member;
  if (get<dom::object>(handle_, "an object").at_key(key).get(member) != simdjson::SUCCESS || member.is_null()) {
    return std::nullopt;
  }
  return Json(std::bit_cast<Handle>(member));
}

Json Json::operator[](std::string_view key) const {
  if (const std::optional<Json> member = find(key)) return *member;
  throw error("the export is damaged: `{}` is missing", key);
}

std::vector<Json::Member> Json::members() const {
  std::vector<Member> all;
  for (const auto [key, value] : get<dom::object>(handle_, "an object")) {
    all.emplace_back(key, Json(std::bit_cast<Handle>(value)));
  }
  return all;
}

Json::Member Json::choice() const {
  const auto object = get<dom::object>(handle_, "an object");
  if (object.size() != 1) throw error("the export is damaged: a union has {} members", object.size());
  return {object.begin().key(), Json(std::bit_cast<Handle>(object.begin().value()))};
}

std::vector<Json> Json::items() const {
  const auto array = get<dom::array>(handle_, "a list");
  std::vector<Json> all;
  all.reserve(array.size());
  for (const dom::element item : array) all.push_back(Json(std::bit_cast<Handle>(item)));
  return all;
}

bool Json::is_object() const { return std::bit_cast<dom::element>(handle_).is_object(); }

bool Json::is_string() const { return std::bit_cast<dom::element>(handle_).is_string(); }

bool Json::boolean() const { return get<bool>(handle_, "a bool"); }

std::int64_t Json::integer() const { return get<std::int64_t>(handle_, "a 64-bit integer"); }

double Json::real() const { return get<double>(handle_, "a number"); }

std::string_view Json::string() const { return get<std::string_view>(handle_, "a string"); }

std::string Json::text() const { return simdjson::minify(std::bit_cast<dom::element>(handle_)); }

struct JsonDocument::Parsed {
  dom::document document;
};

JsonDocument::JsonDocument(std::string_view text, std::string_view name) : parsed_(std::make_shared<Parsed>()) {
  dom::parser parser;
  const simdjson::error_code failure =
      text.empty() ? simdjson::EMPTY : parser.parse_into_document(parsed_->document, text.data(), text.size()).error();
  if (failure != simdjson::SUCCESS) throw error("cannot read `{}` as JSON: {}", name, simdjson::error_message(failure));
}

Json JsonDocument::root() const { return Json(std::bit_cast<Json::Handle>(parsed_->document.root())); }

}  // namespace rewrite::pt2
