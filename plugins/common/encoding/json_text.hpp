#pragma once

#include <string>

#include "core/model/report.hpp"

namespace gputally {

/// Appends `text`, which must be printable already, as a JSON string.
void append_json_string(std::string& out, std::string_view text);

/// Appends the field's number, or the word of its state.
void append_json_value(std::string& out, const Field& field);

}  // namespace gputally
