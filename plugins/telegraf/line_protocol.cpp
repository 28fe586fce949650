#include "plugins/telegraf/line_protocol.hpp"

#include <algorithm>

#include "core/support/text_buffer.hpp"

namespace gputally {
namespace {

bool needs_escape(char c) {
  return c == ' ' || c == ',' || c == '=';
}

void put_tag_value(TextBuffer& out, std::string_view text) {
  const auto is_plain = [](char c) { return c != '\\' && !needs_escape(c); };
  if (std::ranges::all_of(text, is_plain)) return out.put(text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    // The protocol has no escape for a backslash, so one that would escape something cannot stay.
    const char next = i + 1 < text.size() ? text[i + 1] : ' ';
    if (text[i] == '\\' && (needs_escape(next) || next == '\\' || next == '"')) {
      out.put("?");
      continue;
    }
    if (needs_escape(text[i])) out.put("\\");
    out.put(text.substr(i, 1));
  }
}

}  // namespace

std::string to_line_protocol(const Report& report, const MetricSelection& selection) {
  const std::string ending = ' ' + std::to_string(report.unix_ms) + "000000\n";
  constexpr std::size_t kUsualLine = 768;
  std::string memory;
  memory.reserve(report.rows.size() * kUsualLine);
  TextBuffer out(std::move(memory));
  for (const Row& row : report.rows) {
    const std::size_t line_start = out.text().size();
    out.put("gputally_", info(row.kind()).name);
    for (const Label& label : row.labels()) {
      if (label.info->role == Role::Detail) continue;
      out.put(",", label.info->name, "=");
      put_tag_value(out, label.text);
    }
    char separator = ' ';
    for (const Field& field : row.fields()) {
      selection.for_each_chosen(row.kind(), field, [&](std::string_view name, const Value& value) {
        const std::string_view before(&separator, 1);
        if (const auto* real = std::get_if<double>(&value)) {
          out.put(before, name, "=", *real);
        } else {
          out.put(before, name, "=", std::get<std::int64_t>(value), "i");
        }
        separator = ',';
      });
    }
    if (separator == ' ') {
      out.cut(line_start);
    } else {
      out.put(ending);
    }
  }
  return std::move(out).take();
}

}  // namespace gputally
