#include <map>

#include "serialize/pte/container.hpp"
#include "serialize/pte/pte.hpp"

namespace rewrite {

std::vector<std::string> pte_output_names(const Bytes& file, std::string_view method, std::size_t count) {
  const pte::Container container(file);
  const std::vector<const pte::schema::Method*> methods = container.methods();
  std::map<std::string_view, std::string_view> texts;
  for (const pte::schema::Method* each : methods) {
    if (pte::size_of(each->values()) != 1) continue;
    if (const pte::schema::StringValue* text = each->values()->Get(0)->content_as_StringValue())
      texts.emplace(pte::text_of(each->name()), pte::text_of(text->value()));
  }
  if (texts.empty()) return {};
  const pte::schema::Method& chosen = container.method(method);
  const std::string prefix = &chosen == methods.front() ? "" : fmt::format("{}_", pte::text_of(chosen.name()));
  std::vector<std::string> names(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (const auto found = texts.find(fmt::format("{}output{}_name", prefix, i)); found != texts.end())
      names[i] = found->second;
  }
  return names;
}

}  // namespace rewrite
