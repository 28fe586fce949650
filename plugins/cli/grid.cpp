#include "plugins/cli/grid.hpp"

#include <algorithm>

namespace gputally {
namespace {

using Widths = std::vector<std::size_t>;

constexpr std::size_t kGap = 2;
constexpr std::size_t kReadable = 16;
constexpr std::size_t kNarrowest = 10;

/// Narrows the widest columns, to no less than `floor`, and says whether they then fit `limit`.
bool squeeze(Widths& widths, std::size_t floor, std::size_t limit) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width > 0 ? width + kGap : 0;
  for (; total > limit + kGap; --total) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= floor) return false;
    --widest;
  }
  return true;
}

}  // namespace

Widths Grid::widths_within(std::size_t limit) const {
  Widths full(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) {
      if (row.at(i).text != " ") full[i] = std::max(full[i], columns_of(row.at(i).text));
    }
    if (full[i] > 0) full[i] = std::max(full[i], columns_[i].heading.size());
  }
  if (limit == 0) return full;
  for (const bool any : {false, true}) {
    for (std::size_t i = columns_.size(); i-- > 1;) {
      Widths widths = full;
      if (squeeze(widths, any ? kNarrowest : kReadable, limit)) return widths;
      if (any || columns_[i].dispensable) full[i] = 0;
    }
  }
  full[0] = std::min(full[0], limit);
  return full;
}

std::string Grid::render(Screen screen) const {
  if (rows_.empty()) return {};
  const Widths widths = widths_within(screen.width);
  std::string out;
  const auto add_line = [&](const std::vector<Cell>& cells) {
    std::size_t owed = 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string text = cells[i].text.empty() ? "-" : shorten(cells[i].text, widths[i]);
      const std::size_t padding = widths[i] - columns_of(text);
      const bool left = columns_[i].align == Align::Left;
      out.append(owed + (left ? 0 : padding), ' ').append(paint(text, cells[i].tone, screen));
      owed = kGap + (left ? padding : 0);
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  };
  std::vector<Cell> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_)
    headings.push_back({std::string(column.heading), Tone::Strong});
  add_line(headings);
  std::ranges::for_each(rows_, add_line);
  return out + '\n';
}

}  // namespace gputally
