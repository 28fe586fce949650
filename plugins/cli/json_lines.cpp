#include "plugins/cli/json_lines.hpp"

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Labels are printable already, so these two are all that needs an escape.
void append_string(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

void append_key(std::string& out, std::string_view key) {
  out.append(",\"").append(key).append("\":");
}

}  // namespace

std::string to_json_lines(const Report& report) {
  std::string out;
  for (const Row& row : report.rows) {
    out += "{\"kind\":";
    append_string(out, info(row.kind()).name);
    append_key(out, "unix_ms");
    append_number(out, report.unix_ms);
    for (const Label& label : row.labels()) {
      append_key(out, label.info->name);
      const auto pid =
          label.info->name == "pid" ? parse_number<std::int64_t>(label.text) : std::nullopt;
      if (pid) {
        append_number(out, *pid);
      } else {
        append_string(out, label.text);
      }
    }
    for (const Field& field : row.fields()) {
      const MetricInfo& about = info(field.metric);
      append_key(out, about.name);
      if (about.type == Type::State) {
        append_string(out,
                      about.words[static_cast<std::size_t>(std::get<std::int64_t>(field.value))]);
      } else {
        std::visit([&](auto number) { append_number(out, number); }, field.value);
      }
    }
    out += "}\n";
  }
  return out;
}

}  // namespace gputally
