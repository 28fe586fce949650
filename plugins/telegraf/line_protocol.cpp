#include "plugins/telegraf/line_protocol.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace gputally {
namespace {

bool needs_escape(char c) {
  return c == ' ' || c == ',' || c == '=';
}

void append_key(std::string& out, char separator, std::string_view key) {
  out += separator;
  out += key;
  out += '=';
}

void append_tag_value(std::string& out, std::string_view text) {
  const auto is_plain = [](char c) { return c != '\\' && !needs_escape(c); };
  if (std::ranges::all_of(text, is_plain)) {
    out += text;
    return;
  }
  for (std::size_t i = 0; i < text.size(); ++i) {
    // The protocol has no escape for a backslash, so one that would escape something cannot stay.
    const char next = i + 1 < text.size() ? text[i + 1] : ' ';
    if (text[i] == '\\' && (needs_escape(next) || next == '\\' || next == '"')) {
      out += '?';
      continue;
    }
    if (needs_escape(text[i])) out += '\\';
    out += text[i];
  }
}

}  // namespace

std::string to_line_protocol(const Report& report, const MetricSelection& selection) {
  const std::string ending = ' ' + std::to_string(report.unix_ms) + "000000\n";
  constexpr std::size_t kUsualLine = 768;
  std::string out;
  out.reserve(report.rows.size() * kUsualLine);
  for (const Row& row : report.rows) {
    const std::size_t line_start = out.size();
    out.append("gputally_").append(info(row.kind()).name);
    for (const Label& label : row.labels()) {
      if (label.info->role == Role::Detail) continue;
      append_key(out, ',', label.info->name);
      append_tag_value(out, label.text);
    }
    char separator = ' ';
    for (const Field& field : row.fields()) {
      selection.for_each_chosen(row.kind(), field, [&](std::string_view name, const Value& value) {
        append_key(out, std::exchange(separator, ','), name);
        std::visit([&](auto number) { append_number(out, number); }, value);
        if (std::holds_alternative<std::int64_t>(value)) out += 'i';
      });
    }
    if (separator == ' ') {
      out.resize(line_start);
    } else {
      out += ending;
    }
  }
  return out;
}

}  // namespace gputally
