#include "plugins/common/encoding/json_text.hpp"

#include "core/support/text.hpp"

namespace gputally {

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

void append_json_value(std::string& out, const Field& field) {
  const MetricInfo& about = info(field.metric);
  if (about.type == Type::State) {
    append_json_string(out,
                       about.words[static_cast<std::size_t>(std::get<std::int64_t>(field.value))]);
  } else {
    std::visit([&](auto number) { append_number(out, number); }, field.value);
  }
}

}  // namespace gputally
