// Giving values to the sizes that an export with `dynamic_shapes` leaves open.
#pragma once

#include <string_view>

#include "serialize/model.hpp"
#include "serialize/pt2/symbols.hpp"

namespace rewrite::pt2 {

/// An archive doesn't keep the names of the user's `Dim`s, so a size goes by its input and axis, as `x.0`, and an
/// integer argument by its name. Those not in `options` are as in the example. Throws for sizes that the export
/// excludes. Fills in `notes.sizes`, and may add a notice and warnings.
[[nodiscard]] Symbols choose_sizes(Json program, const ReadOptions& options, const std::string& file_name,
                                   ModelNotes& notes);

}  // namespace rewrite::pt2
