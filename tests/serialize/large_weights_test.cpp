// Weights that are not copied into a FlatBuffer, and more of them than one could hold.
#include "ir/support/diagnostic.hpp"
#include "serialize/rwb/rwb.hpp"
#include "serialize/tosa/tosa.hpp"
#include "serialize/zip/records.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

TEST_CASE("large weights: they follow the tables of a TOSA file") {
  const Graph graph = graph_of("() -> i8[4099]{random 1}, i48[700]{random 2}, f32[2000]{random 3}, i8[3]{1, 2, 3}");
  const Graph read = read_tosa(write_tosa(graph), "m.tosa");
  for (std::size_t i = 0; i < graph.outputs().size(); ++i)
    CHECK(*read.constant(read.value_of(read.outputs()[i])) == *graph.constant(graph.value_of(graph.outputs()[i])));
}

TEST_CASE("large weights: past 2 GiB, TOSA refuses and our own format doesn't, and neither reads them") {
  constexpr std::size_t kBytes = std::size_t{3} << 30;
  const auto make = [](std::size_t, std::size_t) -> Bytes { throw error("the weight was read"); };
  Graph graph;
  graph.add_output(
      graph.add_constant(Tensor(Type(DType::F32, {3 << 14, 1 << 14}), Bytes::computed({3, kBytes / 3, 1, 1, make}))));
  CHECK(error_of([&] { (void)write_tosa(graph); }).find("a TOSA file is limited to 2 GiB") != std::string::npos);
  CHECK(Bytes::joined(write_rwb({graph})).size() > kBytes);
}

TEST_CASE("large weights: the checksum of a zip entry is CRC-32 at any length") {
  const Bytes bytes = random_tensor(Type(DType::U8, {600'001}), 1).bytes();
  for (const std::size_t length : {0, 1, 127, 128, 129, 256, 1000, 600'000}) {
    std::uint32_t remainder = UINT32_MAX;
    for (const std::byte each : bytes.span().subspan(1, length)) {
      remainder ^= static_cast<std::uint32_t>(each);
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
    }
    CHECK(zip::crc_of(bytes.slice(1, length)) == ~remainder);
  }
}

}  // namespace
}  // namespace rewrite::testing
