#include "plugins/common/options/config_file.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "core/support/file.hpp"
#include "core/support/text.hpp"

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

/// The value less its quotes and any comment after it; absent if a quote is left open.
std::optional<std::string> unquote(std::string_view text) {
  std::string value;
  std::size_t kept = 0;
  char quote = '\0';
  char previous = ' ';
  for (const char c : trim(text)) {
    const bool at_word_start = previous == ' ' || previous == '\t';
    if (quote == '\0' && c == '#' && at_word_start) break;
    if (quote == '\0' && (c == '"' || c == '\'') && (at_word_start || previous == ',')) {
      quote = c;
    } else if (quote != '\0' && c == quote) {
      quote = '\0';
    } else {
      value += c;
      if (quote != '\0' || (c != ' ' && c != '\t')) kept = value.size();
    }
    previous = c;
  }
  return quote == '\0' ? std::optional(value.substr(0, kept)) : std::nullopt;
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
    if (line.empty() || line.front() == '#' || line.front() == ';') continue;
    const std::string origin = std::string(path) + ", line " + std::to_string(number);
    const std::string_view key = line.substr(0, line.find_first_of("=: \t"));
    std::string_view after = trim(line.substr(key.size()));
    const bool assigned = strip_prefix(after, "=") || strip_prefix(after, ":");
    const auto value = unquote(after);
    if (key.empty()) throw std::invalid_argument(printable(origin) + ": expected key = value");
    if (!value) throw std::invalid_argument(printable(origin) + ": a quote is not closed");
    settings.push_back({std::string(key), *value, origin, !assigned && value->empty()});
  }
  return settings;
}

}  // namespace gputally
