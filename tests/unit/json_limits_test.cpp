#include "core/codec/json_parser.hpp"
#include "core/recording/format.hpp"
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

TEST_CASE("a recording has no line that its reader would refuse") {
  const auto identity =
      std::make_shared<Identity>(Identity{.exe = std::string(std::size_t{1} << 20U, 'a'),
                                          .owner = std::make_shared<Owner>(Owner{.name = "a"})});
  Snapshot snapshot{.processes = {9, {.identity = identity}}};
  const std::string text = recording::to_lines({{snapshot, snapshot}});
  const auto lines = split(text, '\n');
  REQUIRE(lines.size() == 2);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const recording::Line line = recording::parse_line(lines[i]);
    CHECK(line.ends_report == (i == 1));
    CHECK(line.input.snapshots.at(0).processes.size() == 9);
  }
  snapshot.processes.resize(17, snapshot.processes.front());
  CHECK_THROWS_WITH(recording::to_lines({{snapshot}}),
                    "record: 17 processes are more than a line holds; narrow --watch-cgroups");
}

}  // namespace
}  // namespace gputally::testing
