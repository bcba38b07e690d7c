#include "ir/support/os/file.hpp"

#include "ir/support/os/paths.hpp"
#include "tests/support/testing.hpp"

namespace rewrite::testing {
namespace {

std::size_t count_files(const ScratchFolder& folder) { return entries_of(folder.path(), "").size(); }

TEST_CASE("file: parts are written in order, and an empty file reads back") {
  const ScratchFolder folder;
  write_file(folder / "parts", {Bytes("one "), Bytes(), Bytes(std::string("t\0o", 3))});
  CHECK(read_file(folder / "parts").text() == std::string_view("one t\0o", 7));
  CHECK(read_file(folder.write("empty", "")).empty());
  CHECK(count_files(folder) == 2);
}

TEST_CASE("file: what was read survives the file being replaced") {
  const ScratchFolder folder;
  const Bytes old = read_file(folder.write("model", "old contents"));
  CHECK(read_file(folder.write("model", "new")).text() == "new");
  CHECK(old.text() == "old contents");
}

TEST_CASE("file: if one of several can't be written, none is, and no draft is left") {
  const ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  check_contains(error_of([&] { write_files({{path, {Bytes("new")}}, {folder / "absent/out", {Bytes("new")}}}); }),
                 "cannot write the file");
  CHECK(read_file(path).text() == "old");
  CHECK(count_files(folder) == 1);
}

TEST_CASE("file: names and contents keep every byte") {
  const ScratchFolder folder;
  make_folder(folder / "моя папка");
  const std::string content = "one\ntwo\r\n\x1Athree";
  const std::string path = folder.write("моя папка/模型 😀.pt2", content);
  CHECK(read_file(path).text() == content);
  CHECK(files_under(real_path_of(folder.path())) == std::vector{real_path_of(path)});
  CHECK(real_path_of(path).ends_with("/моя папка/模型 😀.pt2"));
  CHECK(real_path_of(folder / "моя папка/../absent/too") == real_path_of(folder.path()) + "/absent/too");
  CHECK(path_from(real_path_of(folder / "other"), real_path_of(path)) == "../моя папка/模型 😀.pt2");
}

TEST_CASE("file: the parts of a path keep their letters") {
  CHECK(folder_of("é/模型.c") == "é");
  CHECK(stem_of("é/模型.c") == "模型");
  CHECK(with_extension("é/模型.c", ".h") == "é/模型.h");
  CHECK(path_in("é", "模型") == "é/模型");
  CHECK_FALSE(leads_outside("a/../b"));
  for (const char* path : {"", "/a", "a/../../b"}) CHECK(leads_outside(path));
}

TEST_CASE("file: errors name the path and the cause") {
  const ScratchFolder folder;
  check_contains(error_of([&] { (void)read_file(folder / "absent"); }), "absent: error: cannot read the file: No such");
  check_contains(error_of([&] { (void)read_file(folder.path()); }), "this is a folder");
  check_contains(error_of([&] { write_file(folder / "absent/out", "x"); }), "absent/out: error: cannot write the file");
}

TEST_CASE("file: extensions are in lower case") {
  CHECK(extension_of("a.b/Model.PT2") == ".pt2");
  CHECK(extension_of("a.b/model").empty());
}

}  // namespace
}  // namespace rewrite::testing
