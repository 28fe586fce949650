#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/catalogue.hpp"
#include "core/model/kinds.hpp"

namespace gputally {

/// In the metric's unit. A state is the position of its word.
using Value = std::variant<std::int64_t, double>;

inline double to_double(const Value& value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

struct Field {
  Metric metric;
  Value value;
};

struct Label {
  const LabelInfo* info;
  std::string text;  ///< Printable, not empty, and of bounded length.
};

class Row {
 public:
  explicit Row(Kind kind) : kind_(kind) {}

  /// Adds one of this kind's labels, unless `text` is empty.
  Row& label(std::string_view name, std::string_view text);

  /// Adds a field, given in the metric's steps, unless this kind does not show it.
  void set_raw(Metric metric, std::int64_t steps);
  /// Adds a field that is a float in every protocol, given in the metric's unit.
  void set_real(Metric metric, double value);
  template <typename Word>
  void set_state(Metric metric, Word word) {
    set_raw(metric, static_cast<std::int64_t>(word));
  }
  void erase(Metric metric);
  void reserve(std::size_t fields) { fields_.reserve(fields); }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::vector<Label>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  /// A label's text; empty if the row lacks it.
  [[nodiscard]] std::string_view text(std::string_view label) const;
  [[nodiscard]] std::optional<double> number(Metric metric) const;

 private:
  void set(Metric metric, Value value);

  Kind kind_;
  std::vector<Label> labels_;
  std::vector<Field> fields_;
};

struct Report {
  std::int64_t unix_ms = 0;
  std::vector<Row> rows;
};

}  // namespace gputally
