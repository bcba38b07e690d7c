// Telling users what they passed in place of a .pt2 file, and how to get one.
#pragma once

#include "ir/support/bytes.hpp"
#include "ir/support/diagnostic.hpp"
#include "serialize/zip/zip.hpp"

namespace rewrite::pt2 {

/// For a file that is no zip archive.
[[nodiscard]] Error foreign_file(const Bytes& file);
/// For a zip archive that is no export.
[[nodiscard]] Error foreign_archive(const ZipArchive& archive);

}  // namespace rewrite::pt2
