#include "serialize/zip/zip.hpp"

#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

using Names = std::vector<std::string>;

std::string archive_of(const std::string& content) { return std::string(write_zip({{"a", Bytes(content)}}).text()); }

std::string zip_error(const std::string& archive) {
  return error_of([&] { (void)ZipArchive(Bytes(archive)).read("a"); });
}

/// Overwrites bytes of the last directory entry.
std::string with_field(std::string archive, std::size_t offset, const std::string& bytes) {
  return archive.replace(archive.rfind("PK\1\2") + offset, bytes.size(), bytes);
}

constexpr std::size_t kFlags = 8;
constexpr std::size_t kMethod = 10;
constexpr std::size_t kCrc = 16;
constexpr std::size_t kSize = 24;

TEST_CASE("zip: stored entries are aligned and shared, also in a nested archive") {
  const Bytes inner = write_zip({{"deep", Bytes("inside")}});
  const Bytes file = write_zip({{"é/first", Bytes("hello")}, {"empty", {}}, {"inner", inner}});
  const ZipArchive archive(file);
  CHECK(archive.names() == Names{"é/first", "empty", "inner"});
  CHECK(archive.read("é/first").text() == "hello");
  CHECK(archive.read("é/first").data() == file.data() + 64);
  CHECK(archive.read("empty").empty());
  CHECK(ZipArchive(archive.read("inner")).read("deep").data() == file.data() + file.text().find("inside"));
  CHECK(ZipArchive(write_zip({})).names().empty());
}

TEST_CASE("zip: more entries than the classic count holds") {
  std::vector<ZipMember> members(70'000);
  for (std::size_t i = 0; i < members.size(); ++i) members[i].name = std::to_string(i);
  members.back().content = Bytes("last");
  const ZipArchive archive(write_zip(members));
  CHECK(archive.names().size() == members.size());
  CHECK(archive.read("69999").text() == "last");
}

TEST_CASE("zip: what other tools add is passed over") {
  const ZipArchive archive(write_zip(
      {{"m/", {}}, {"__MACOSX/m/._a", {}}, {"m/.DS_Store", {}}, {"m\\a", Bytes("old")}, {"m/a", Bytes("new")}}));
  CHECK(archive.names() == Names{"m/a"});
  CHECK(archive.read("m/a").text() == "new");

  std::string commented = archive_of("content");
  commented[commented.size() - 2] = 4;
  CHECK(zip_error(commented + "note") == "no error");
  CHECK(zip_error(with_field(archive_of("content"), kCrc, std::string(4, '\0'))) == "no error");
}

TEST_CASE("zip: every truncation is diagnosed, even at the end of a nested archive") {
  const std::string whole = archive_of(archive_of("content"));
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK(zip_error(whole.substr(0, size)) != "no error");
  check_contains(zip_error(whole.substr(0, whole.size() - 1)), "the file is cut short");
}

TEST_CASE("zip: damage and unsupported entries are named") {
  const std::string good = archive_of("content");
  check_contains(zip_error(std::string(good).replace(64, 1, "C")), "cannot read `a`: it is damaged");
  check_contains(zip_error(with_field(good, kFlags, "\1")), "it is encrypted");
  check_contains(zip_error(with_field(good, kMethod, "\16")), "compressed by method 14");
  check_contains(zip_error(with_field(good, kMethod, "\10")), "its compressed data is damaged");
  check_contains(zip_error(with_field(with_field(good, kMethod, "\10"), kSize, "\xF0\xFF\xFF\xFF")),
                 "expands past the limit of 512 MiB");
  check_contains(error_of([&] { (void)ZipArchive(Bytes(good)).read("b"); }), "the archive has no `b`");
}

}  // namespace
}  // namespace rewrite::testing
