#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>

namespace gputally::codec {

using Json = nlohmann::json;

/// No file that gputally reads nests half as deep.
constexpr int kDeepestJson = 32;

/// The refusal of a document that passes a limit.
struct JsonTooLarge : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Says whether `text` is well-formed JSON, without building it. Throws JsonTooLarge if it nests
/// deeper than kDeepestJson, has a string or a gap between strings of over 2 MiB, or has more than
/// `most_values` values, or more than `most_objects` objects among them.
bool check_json(std::string_view text, std::size_t most_values, std::size_t most_objects);

/// Parses JSON that anybody may have written, and gives a discarded value if it is malformed. It
/// throws as `check_json` does, before any memory is spent on the values.
Json parse_json(std::string_view text, std::size_t most_values,
                std::size_t most_objects = SIZE_MAX);

}  // namespace gputally::codec
