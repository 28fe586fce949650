#include "plugins/cli/json_lines.hpp"

#include "core/support/text.hpp"
#include "plugins/common/encoding/json_text.hpp"

namespace gputally {
namespace {

void append_key(std::string& out, std::string_view key) {
  out.append(",\"").append(key).append("\":");
}

}  // namespace

std::string to_json_lines(const Report& report) {
  std::string out;
  for (const Row& row : report.rows) {
    out += "{\"kind\":";
    append_json_string(out, info(row.kind()).name);
    append_key(out, "unix_ms");
    append_number(out, report.unix_ms);
    for (const Label& label : row.labels()) {
      append_key(out, label.info->name);
      const auto pid =
          label.info->name == "pid" ? parse_number<std::int64_t>(label.text) : std::nullopt;
      if (pid) {
        append_number(out, *pid);
      } else {
        append_json_string(out, label.text);
      }
    }
    for (const Field& field : row.fields()) {
      append_key(out, info(field.metric).name);
      append_json_value(out, field);
    }
    out += "}\n";
  }
  return out;
}

}  // namespace gputally
