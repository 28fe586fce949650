#include "core/support/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gputally {
namespace {

bool is_blank(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}
bool is_continuation(char c) {
  return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U;
}

/// The length of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return 0;
  std::uint32_t code = lead & (0xFFU >> (length + 1));
  for (const char c : text.substr(1, length - 1)) {
    if (!is_continuation(c)) return 0;
    code = (code << 6U) | (static_cast<unsigned char>(c) & 0x3FU);
  }
  // Below these lie overlong forms and the C1 controls.
  constexpr std::array<std::uint32_t, 5> kLeast{0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool breaks_or_reverses_line =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool good = code >= kLeast.at(length) && code <= 0x10FFFF;
  return good && !surrogate && !breaks_or_reverses_line ? length : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), piece.size() + 1));
  return piece;
}

std::string_view take_word(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  std::size_t length = 0;
  while (length < text.size() && !is_blank(text[length])) ++length;
  const std::string_view word = text.substr(0, length);
  text.remove_prefix(length);
  return word;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = take_until(text, separator);
    if (!piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::optional<std::string_view> find_keyed(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at < text.size(); at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    std::string_view rest = text.substr(at + key.size());
    const std::string_view line = take_until(rest, '\n');
    if (!line.empty() && (is_blank(line.front()) || line.front() == ':' || line.front() == '=')) {
      return trim(line.substr(1));
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> find_keyed_number(std::string_view text, std::string_view key) {
  auto rest = find_keyed(text, key);
  return rest ? parse_number<std::int64_t>(take_word(*rest)) : std::nullopt;
}

void append_number(std::string& out, std::int64_t value) {
  std::array<char, 24> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

char* write_real(char* first, double value) {
  char* const last = first + kLongestReal;
  // Most values are whole, and that is several times quicker.
  if (std::abs(value) < 1e15 && value == std::floor(value)) {
    return std::copy_n(".0", 2, std::to_chars(first, last, static_cast<std::int64_t>(value)).ptr);
  }
  char* end = std::to_chars(first, last, value, std::chars_format::fixed, 9).ptr;
  while (end[-1] == '0' && end[-2] != '.') --end;
  return end;
}

void append_number(std::string& out, double value) {
  std::array<char, kLongestReal> digits;
  out.append(digits.data(), write_real(digits.data(), value));
}

std::string hex(std::uint64_t value, std::size_t digits) {
  std::array<char, 16> buffer{};
  std::string out(buffer.data(),
                  std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, 16).ptr);
  if (out.size() < digits) out.insert(0, digits - out.size(), '0');
  return out;
}

std::string printable(std::string_view bytes) {
  std::string out(bytes);
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const auto plain = std::ranges::find_if_not(bytes, is_plain) - bytes.begin();
  for (auto i = static_cast<std::size_t>(plain); i < out.size();) {
    const std::size_t length = printable_length(bytes.substr(i));
    if (length == 0) out[i] = '?';
    i += std::max<std::size_t>(length, 1);
  }
  return out;
}

std::string_view truncate_utf8(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && is_continuation(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return hash;
}

}  // namespace gputally
