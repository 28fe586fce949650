#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace gputally::codec {

using Json = nlohmann::json;

/// No file that gputally reads nests half as deep.
constexpr int kDeepestJson = 32;

/// Parses JSON that anybody may have written, and gives a discarded value if it is malformed.
/// Throws std::invalid_argument if it nests deeper than kDeepestJson or has more than `most_values`
/// values. That is found out before any memory is spent on them.
Json parse_json(std::string_view text, std::size_t most_values);

}  // namespace gputally::codec
