#include "plugins/common/options/config_file.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "core/support/file.hpp"
#include "core/support/text.hpp"
#include "plugins/common/options/value_parser.hpp"

namespace gputally {
namespace {

/// Word processors and web pages put these in for plain quotes and spaces.
std::string with_plain_marks(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 7> kMarks{{
      {"\xE2\x80\x9C", '"'},
      {"\xE2\x80\x9D", '"'},
      {"\xE2\x80\x98", '\''},
      {"\xE2\x80\x99", '\''},
      {"\xC2\xA0", ' '},
      {"\r\n", '\n'},
      {"\r", '\n'},
  }};
  std::string plain;
  while (!text.empty()) {
    const auto* mark =
        std::ranges::find_if(kMarks, [&](const auto& one) { return text.starts_with(one.first); });
    plain += mark != kMarks.end() ? mark->second : text.front();
    text.remove_prefix(mark != kMarks.end() ? mark->first.size() : 1);
  }
  return plain;
}

/// Absent for a line that sets nothing. Throws std::invalid_argument, without naming the line.
std::optional<Setting> parse_setting(std::string_view line) {
  if (line.empty() || line.front() == '#' || line.front() == ';' || line.starts_with("//")) {
    return std::nullopt;
  }
  if (line.front() == '[') {
    const std::string section = lower_case(parse_value(line));
    if (section == "[gputally]" || section == "[plugin:gputally]") return std::nullopt;
    throw std::invalid_argument("expected key = value: this file has no section but [gputally]");
  }
  if (line.front() == '<' || lower_case(line).starts_with("loadplugin")) {
    throw std::invalid_argument("expected key = value: this line belongs in collectd.conf");
  }
  if (strip_prefix(line, "export ") || strip_prefix(line, "export\t")) line = trim(line);
  const std::string_view key = line.substr(0, line.find_first_of("=: \t"));
  std::string_view after = trim(line.substr(key.size()));
  const bool assigned = strip_prefix(after, "=") || strip_prefix(after, ":");
  if (key.empty()) throw std::invalid_argument("expected key = value");
  const std::string value = parse_value(after);
  return Setting{.key = std::string(key),
                 .value = value,
                 .bare = !assigned && value.empty(),
                 .written = std::string(trim(after))};
}

}  // namespace

std::string read_text_file(const std::string& path, std::string_view option, std::size_t most_mib) {
  const auto refusal = [&](const std::string& problem) { return bad_file(option, path, problem); };
  const File file = open_named_file(option, path, "rb");
  const std::size_t limit = most_mib << 20U;
  std::string bytes(limit + 1, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) throw refusal(Errno{errno}.message());
  if (bytes.size() > limit) throw refusal("larger than " + std::to_string(most_mib) + " MiB");
  if (contains(bytes, {"\0", 1}))
    throw refusal("not UTF-8 text; if it is UTF-16, save it as UTF-8");
  std::string_view text = bytes;
  strip_prefix(text, "\xEF\xBB\xBF");
  return std::string(text);
}

std::vector<Setting> parse_config(std::string_view text, std::string_view path) {
  const std::string plain = with_plain_marks(text);
  std::vector<Setting> settings;
  std::string_view rest = plain;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = trim(take_until(rest, '\n'));
    const std::string origin = std::string(path) + ", line " + std::to_string(number);
    try {
      if (auto setting = parse_setting(line)) {
        setting->origin = origin;
        settings.push_back(std::move(*setting));
      }
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(printable(origin) + ": " + error.what());
    }
  }
  return settings;
}

}  // namespace gputally
