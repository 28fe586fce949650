#include "plugins/cli/screen.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Takes one character off `text`, and gives its columns. East Asian scripts and emoji take two. A
/// character that takes none is counted as one, which leaves its line short and never too long.
std::size_t take_character(std::string_view& text) {
  constexpr auto kWide = std::to_array<std::pair<unsigned, unsigned>>({{0x1100, 0x115F},
                                                                       {0x2E80, 0xA4CF},
                                                                       {0xAC00, 0xD7A3},
                                                                       {0xF900, 0xFAFF},
                                                                       {0xFE30, 0xFE6F},
                                                                       {0xFF00, 0xFF60},
                                                                       {0xFFE0, 0xFFE6},
                                                                       {0x1F300, 0x1FAFF},
                                                                       {0x20000, 0x3FFFD}});
  const auto byte = [&](std::size_t i) -> unsigned { return static_cast<unsigned char>(text[i]); };
  std::size_t size = 1;
  while (size < text.size() && size < 4 && (byte(size) & 0xC0U) == 0x80U) ++size;
  unsigned code = byte(0) & (0x7FU >> size);
  for (std::size_t i = 1; i < size; ++i) code = code << 6U | (byte(i) & 0x3FU);
  text.remove_prefix(size);
  const auto has_code = [&](const auto& range) {
    return code >= range.first && code <= range.second;
  };
  return std::ranges::any_of(kWide, has_code) ? 2 : 1;
}

/// The longest start of `text` that fits `width`.
std::string_view start_of(std::string_view text, std::size_t width) {
  std::size_t size = 0;
  std::size_t columns = 0;
  for (std::string_view rest = text; !rest.empty(); size = text.size() - rest.size()) {
    columns += take_character(rest);
    if (columns > width) break;
  }
  return text.substr(0, size);
}

}  // namespace

std::string paint(std::string_view text, Tone tone, Screen screen) {
  constexpr std::array<std::string_view, 5> kCodes{"", "1", "32", "33", "1;31"};
  if (!screen.colour || tone == Tone::Plain) return std::string(text);
  std::string painted = "\x1b[";
  return painted.append(kCodes.at(static_cast<std::size_t>(tone)))
      .append("m")
      .append(text)
      .append("\x1b[0m");
}

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) columns += take_character(text);
  return columns;
}

std::string shorten(std::string_view text, std::size_t width) {
  if (columns_of(text) <= width) return std::string(text);
  return width == 0 ? "" : std::string(start_of(text, width - 1)) + '~';
}

std::string wrap(std::string_view text, std::size_t width) {
  std::string lines;
  while (width != 0 && columns_of(text) > std::max<std::size_t>(width, 2)) {
    const std::size_t fitting = start_of(text, std::max<std::size_t>(width, 2)).size();
    const std::size_t space = text.rfind(' ', fitting);
    const std::size_t end = space != std::string_view::npos && space > 0 ? space : fitting;
    lines.append(text.substr(0, end)).append("\n");
    text = trim(text.substr(end));
  }
  return lines.append(text).append("\n");
}

std::string fixed(double value, int decimals) {
  std::array<char, 328> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                       std::chars_format::fixed, decimals)
                             .ptr};
}

std::string human_bytes(double bytes) {
  constexpr std::array<const char*, 5> kUnits{" B", " KiB", " MiB", " GiB", " TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fixed(bytes, unit == 0 ? 0 : 1) + kUnits.at(unit);
}

std::string human_seconds(double seconds) {
  const auto whole = std::llround(seconds);
  const auto pair = [](std::int64_t large, const char* large_unit, std::int64_t small,
                       const char* small_unit) {
    return std::to_string(large) + large_unit + (small < 10 ? "0" : "") + std::to_string(small) +
           small_unit;
  };
  if (whole < 60) return std::to_string(whole) + "s";
  if (whole < 3600) return pair(whole / 60, "m", whole % 60, "s");
  if (whole < 86400) return pair(whole / 3600, "h", whole / 60 % 60, "m");
  return pair(whole / 86400, "d", whole / 3600 % 24, "h");
}

}  // namespace gputally
