#pragma once

#include <string>
#include <vector>

namespace gputally {

/// Text in columns.
class Grid {
 public:
  enum class Align : bool { Left, Right };
  struct Column {
    std::string_view heading;
    Align align = Align::Left;
  };

  explicit Grid(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

  /// Nothing if there are no rows. A column with no text is left out, and where `width` is not 0
  /// the widest columns of text are shortened to fit it.
  [[nodiscard]] std::string render(std::size_t width) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// As in `1.5 GiB` and `2h05m`.
std::string human_bytes(double bytes);
std::string human_seconds(double seconds);
std::string fixed(double value, int decimals);

}  // namespace gputally
