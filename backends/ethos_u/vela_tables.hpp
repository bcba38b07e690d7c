// Reading Vela's estimates from its summary and its debug database.
#pragma once

#include "backends/ethos_u/vela.hpp"

namespace rewrite {

/// 0 if the summary lacks it.
[[nodiscard]] double summary_figure(std::string_view table, std::string_view column);
/// A kind of memory; empty if the summary lacks it.
[[nodiscard]] std::string summary_memory(std::string_view table, std::string_view column);

[[nodiscard]] std::vector<Costs::Layer> layers_of(std::string_view database);

}  // namespace rewrite
