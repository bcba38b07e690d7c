#include "ir/attr.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <range/v3/view/enumerate.hpp>

#include "ir/support/checked.hpp"

namespace rewrite {
namespace {

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string abridged_within(const Attr& attr, const std::function<std::string(ValueId)>& name_of, int levels) {
  constexpr std::size_t kMostItems = 8;
  if (attr.is_value()) return name_of ? name_of(attr.value()) : "a tensor";
  if (!attr.is_list()) return to_string(attr);
  std::string text = "[";
  for (const auto& [i, item] : ranges::views::enumerate(attr.list())) {
    if (i > 0) text += ",";
    if (i == kMostItems || levels == 0) return text + "...]";
    text += abridged_within(item, name_of, levels - 1);
  }
  return text + "]";
}

template <typename T, typename Read>
std::vector<T> read_each(const std::vector<Attr>& items, Read read) {
  std::vector<T> result;
  result.reserve(items.size());
  for (const Attr& item : items) result.push_back((item.*read)());
  return result;
}

}  // namespace

Attr::Attr(std::vector<Attr> items) : kind_(Kind::List) {
  std::size_t combined = items.size();
  std::int64_t count = std::ssize(items);
  int depth = 0;
  unsigned kinds = 0;
  bool has_values = false;
  for (const Attr& item : items) {
    combined = hash_combine(combined + 1, item.hash());
    kinds |= 1U << static_cast<unsigned>(item.kind());
    has_values = has_values || item.holds_values();
    if (!item.is_list()) continue;
    count += item.nested_items();
    depth = std::max<int>(depth, item.list_data().depth);
  }
  if (count > kMaxNestedItems) throw error("a list and those in it are past the limit of {} items", kMaxNestedItems);
  if (depth == kMaxListDepth) throw error("a list nests deeper than the limit of {}", kMaxListDepth);
  bits_ = std::bit_cast<std::int64_t>(new ListData{std::move(items), combined, static_cast<std::uint32_t>(count),
                                                   static_cast<std::uint16_t>(kinds),
                                                   static_cast<std::uint8_t>(depth + 1), has_values, 1});
}

Attr::Attr(std::shared_ptr<const Graph> region)
    : bits_(std::bit_cast<std::int64_t>(new ListData{.owners = 1, .region = std::move(region)})), kind_(Kind::Region) {}

void Attr::release_list() {
  // The only owner need not tell anyone, and most lists never get a second.
  std::atomic<std::uint32_t>& owners = list_data().owners;
  if (owners.load(std::memory_order_acquire) == 1 || owners.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete &list_data();
}

bool Attr::has_items_of(const Attr& other) const { return hash() == other.hash() && list() == other.list(); }

std::vector<std::int64_t> Attr::integers() const { return read_each<std::int64_t>(list(), &Attr::integer); }

std::vector<double> Attr::reals() const { return read_each<double>(list(), &Attr::real); }

std::vector<ValueId> Attr::values() const {
  return is_list() ? read_each<ValueId>(list(), &Attr::value) : std::vector<ValueId>{value()};
}

void Attr::throw_wrong_kind(Kind wanted) const {
  constexpr std::array<std::string_view, 9> kNames{"none",     "a bool",   "an int", "a number", "a dtype",
                                                   "a string", "a tensor", "a list", "a graph"};
  throw error("expected {}, but found {}", kNames[static_cast<std::size_t>(wanted)], abridged(*this));
}

bool same_value(const Attr& a, const Attr& b) {
  if (a.is_int() && b.is_int()) return a == b;
  if (a.is_number() && b.is_number() && (a.is_float() || b.is_float() || a.kind() != b.kind())) {
    return a.real() == b.real();
  }
  if (!a.is_list() || !b.is_list()) return a == b;
  return std::ranges::equal(a.list(), b.list(), same_value);
}

std::string to_string(const Attr& attr) {
  switch (attr.kind()) {
    case Attr::Kind::None: return "none";
    case Attr::Kind::Bool: return attr.boolean() ? "true" : "false";
    case Attr::Kind::Int: return std::to_string(attr.integer());
    case Attr::Kind::Float: return float_text(attr.real());
    case Attr::Kind::DType: return std::string(to_string(attr.dtype()));
    case Attr::Kind::String: return string_literal(attr.string());
    case Attr::Kind::Value: return fmt::format("%{}", attr.value().index);
    case Attr::Kind::Region: return "{...}";
    case Attr::Kind::List: break;
  }
  std::string text = "[";
  for (const Attr& item : attr.list()) text += (text.size() > 1 ? "," : "") + to_string(item);
  return text + "]";
}

std::string abridged(const Attr& attr, const std::function<std::string(ValueId)>& name_of) {
  constexpr int kMostLevels = 3;
  return abridged_within(attr, name_of, kMostLevels);
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (const auto byte = static_cast<unsigned char>(c); byte < 0x20 || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result + "\"";
}

}  // namespace rewrite
