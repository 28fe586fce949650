#include "core/model/report.hpp"

#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Above the longest Kubernetes owner (63 + 253 + 63), and below what any agent refuses.
constexpr std::size_t kLongestLabel = 512;
constexpr std::size_t kLongestDetail = 4096;
constexpr std::size_t kUsualFields = 5;

}  // namespace

Row& Row::label(std::string_view name, std::string_view text) {
  if (text.empty()) return *this;
  const auto known = info(kind_).labels;
  const auto found = std::ranges::find(known, name, &LabelInfo::name);
  if (found == known.end()) throw std::invalid_argument("no such label: " + std::string(name));
  std::string clean = printable(text);
  clean.resize(
      truncate_utf8(clean, found->role == Role::Detail ? kLongestDetail : kLongestLabel).size());
  if (labels_.empty()) labels_.reserve(known.size());
  labels_.push_back({&*found, std::move(clean)});
  return *this;
}

void Row::set(Metric metric, Value value) {
  if ((info(metric).kinds & only(kind_)) == 0) return;
  if (fields_.empty()) fields_.reserve(kUsualFields);
  fields_.push_back({metric, value});
}

void Row::set_raw(Metric metric, std::int64_t steps) {
  const Steps per_unit = info(metric).steps;
  if (per_unit == Steps::Whole) {
    set(metric, steps);
  } else {
    set(metric, static_cast<double>(steps) / static_cast<double>(per_unit));
  }
}

void Row::set_real(Metric metric, double value) {
  if (std::isfinite(value)) set(metric, value);
}

void Row::erase(Metric metric) {
  std::erase_if(fields_, [&](const Field& field) { return field.metric == metric; });
}

std::string_view Row::text(std::string_view label) const {
  for (const Label& mine : labels_) {
    if (mine.info->name == label) return mine.text;
  }
  return {};
}

std::optional<double> Row::number(Metric metric) const {
  const auto found = std::ranges::find(fields_, metric, &Field::metric);
  if (found == fields_.end()) return std::nullopt;
  return to_double(found->value);
}

}  // namespace gputally
