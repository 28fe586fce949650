#include "plugins/cli/grid.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowest = 10;

std::size_t length_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(
      text, [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80U; }));
}

std::string fit(std::string_view text, std::size_t width, Grid::Align align) {
  if (length_of(text) > width) {
    while (length_of(text) >= width) text = truncate_utf8(text, text.size() - 1);
    return std::string(text) + '~';
  }
  const std::string padding(width - length_of(text), ' ');
  return align == Grid::Align::Left ? std::string(text) + padding : padding + std::string(text);
}

}  // namespace

std::string Grid::render(std::size_t width) const {
  if (rows_.empty()) return {};
  std::vector<std::size_t> widths(columns_.size());
  std::size_t total = 0;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], length_of(row.at(i)));
    if (widths[i] > 0) widths[i] = std::max(widths[i], columns_[i].heading.size());
    if (widths[i] > 0) total += widths[i] + kGap;
  }
  for (; width != 0 && total > width + kGap; --total) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= kNarrowest) break;
    --widest;
  }

  std::string out;
  const auto add_line = [&](const auto& cell_at) {
    std::string line;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string_view cell = cell_at(i);
      line += fit(cell.empty() ? "-" : cell, widths[i], columns_[i].align) + std::string(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += (width != 0 && length_of(line) > width ? fit(line, width, Align::Left) : line) + '\n';
  };
  add_line([&](std::size_t i) { return columns_[i].heading; });
  for (const auto& row : rows_) add_line([&](std::size_t i) { return std::string_view(row[i]); });
  return out + '\n';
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
