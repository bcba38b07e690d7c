// Building a target from the descriptors that it is made of.
#pragma once

#include "patterns/library.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// Adds the lines of one descriptor to what its parents said.
void merge(Target& target, const Descriptor& descriptor, Library& library);

/// Puts the variant in place of `{variant}` in the settings, and the settings in place of `{name}` in the specs.
void fill_in_texts(Target& target, std::optional<std::int64_t> variant);

}  // namespace rewrite
