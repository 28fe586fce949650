#pragma once

#include <string>
#include <vector>

#include "plugins/cli/screen.hpp"

namespace gputally {

/// Text in columns.
class Grid {
 public:
  enum class Align : bool { Left, Right };
  struct Column {
    std::string_view heading;
    Align align = Align::Left;
    bool dispensable = false;
  };
  struct Cell {
    std::string text;  ///< Empty text shows as a dash, and one space as nothing.
    Tone tone = Tone::Plain;
  };

  explicit Grid(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<Cell> cells) { rows_.push_back(std::move(cells)); }

  /// Nothing if there are no rows. A column with no text is left out. To fit the screen, long text
  /// is shortened and columns are left out from the right, the dispensable ones first.
  [[nodiscard]] std::string render(Screen screen) const;

 private:
  /// 0 for a column that is left out.
  [[nodiscard]] std::vector<std::size_t> widths_within(std::size_t limit) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace gputally
