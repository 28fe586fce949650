#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace gputally {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Removes `prefix` from `text` if it is there, and says whether it was.
bool strip_prefix(std::string_view& text, std::string_view prefix);
bool strip_suffix(std::string_view& text, std::string_view suffix);

/// Takes what stands before the first `separator` off `text`; all of it if there is none.
std::string_view take_until(std::string_view& text, char separator);

/// Takes the next run of non-blank characters off `text`; empty at the end.
std::string_view take_word(std::string_view& text);

/// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);

/// What follows the last slash.
std::string_view base_name(std::string_view path);

/// The number that the whole of `text`, less surrounding blanks, spells. Ignores the locale.
template <typename T>
std::optional<T> parse_number(std::string_view text, [[maybe_unused]] int base = 10) {
  text = trim(text);
  T value{};
  std::from_chars_result result{};
  if constexpr (std::is_floating_point_v<T>) {
    result = std::from_chars(text.data(), text.data() + text.size(), value);
  } else {
    result = std::from_chars(text.data(), text.data() + text.size(), value, base);
  }
  if (result.ec != std::errc{} || result.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The rest of the first line that starts with `key` and then a blank, ':' or '='.
std::optional<std::string_view> find_keyed(std::string_view text, std::string_view key);

/// The number that comes first on such a line.
std::optional<std::int64_t> find_keyed_number(std::string_view text, std::string_view key);

void append_number(std::string& out, std::int64_t value);
/// Plain decimals, to the nanounit, with a point and no exponent.
void append_number(std::string& out, double value);
/// DBL_MAX has 309 digits before the point.
constexpr std::size_t kLongestReal = 328;
/// Writes the same text where there is room for `kLongestReal` characters, and gives its end.
char* write_real(char* first, double value);

/// `value` in lower-case hexadecimal, padded with zeros to `digits`.
std::string hex(std::uint64_t value, std::size_t digits);

/// Valid UTF-8 with no control characters: each offending byte becomes '?'. Every name that comes
/// from outside passes through here before it reaches an encoder or a log.
std::string printable(std::string_view bytes);

/// At most `bytes` bytes of valid UTF-8, cut between characters.
std::string_view truncate_utf8(std::string_view text, std::size_t bytes);

/// FNV-1a. Agents store identifiers that are made from it, so it must never change.
std::uint64_t stable_hash(std::string_view text);

}  // namespace gputally
