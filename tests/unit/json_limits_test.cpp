#include "core/codec/json_parser.hpp"
#include "core/recording/format.hpp"
#include "core/support/file.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

TEST_CASE("JSON is parsed up to each limit, and refused past it") {
  const auto parses = [](const std::string& text) {
    return codec::parse_json(text, 40, 2).is_array();
  };
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(parses(nested(32)));
  CHECK(refusal([&] { codec::parse_json(nested(33), 40); }) == "JSON nested more than 32 deep");
  CHECK(refusal([] { codec::parse_json("[1,2,3]", 3); }) == "more than 3 JSON values");
  CHECK(parses("[{},{}]"));
  CHECK(refusal([] { codec::parse_json("[{},{},{}]", 40, 2); }) == "more than 2 JSON objects");

  const std::string mebibyte(std::size_t{1} << 20U, 'a');
  CHECK(parses("[\"" + mebibyte + R"(\\",")" + mebibyte + "\",\"" + mebibyte + "\"]"));
  const auto is_too_long = [](const std::string& text) {
    return contains(refusal([&] { codec::parse_json(text, 40); }), "more than 2 MiB");
  };
  CHECK(is_too_long('"' + mebibyte + "\\\"" + mebibyte + '"'));
  CHECK(is_too_long('[' + std::string(mebibyte.size(), '\t') + ']'));
}

TEST_CASE("a recording has no snapshot that its reader would refuse") {
  const auto identity =
      std::make_shared<Identity>(Identity{.exe = std::string(std::size_t{1} << 20U, 'a'),
                                          .owner = std::make_shared<Owner>(Owner{.name = "a"})});
  Snapshot snapshot{.processes = {9, {.identity = identity}}};
  const std::string text = recording::to_line({{snapshot, snapshot}});
  const File file(std::tmpfile());
  REQUIRE(std::fwrite(text.data(), 1, text.size(), file.get()) == text.size());
  std::rewind(file.get());
  recording::LineCutter cutter;
  for (const bool is_last : {false, true}) {
    const auto piece = cutter.read(file.get(), recording::kLongestPiece);
    CHECK(piece.ends_line == is_last);
    CHECK(recording::parse_piece(piece.text).snapshots.at(0).processes.size() == 9);
  }
  snapshot.processes.resize(17, snapshot.processes.front());
  CHECK_THROWS_WITH(recording::to_line({{snapshot}}),
                    "record: 17 processes are more than a snapshot holds; narrow --watch-cgroups");
}

}  // namespace
}  // namespace gputally::testing
