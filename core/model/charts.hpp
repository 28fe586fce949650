#pragma once

#include <span>
#include <string_view>

namespace gputally {

/// Metrics of one unit that are drawn together. A metric names its chart in the catalogue.
struct ChartInfo {
  std::string_view id;
  std::string_view title;
  std::string_view units;  ///< Of the drawn values: a total is drawn as its rate.
  bool stacked = false;
};

/// Every chart, the most telling first.
std::span<const ChartInfo> charts();

}  // namespace gputally
