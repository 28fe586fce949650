#pragma once

#include <deque>
#include <map>

#include "core/model/report.hpp"
#include "plugins/cli/screen.hpp"

namespace gputally {

/// Each GPU's utilization in the last few reports.
class UseHistory {
 public:
  void add(const Report& report);
  [[nodiscard]] bool empty() const { return percents_.empty(); }
  /// One character for each report, the latest last.
  [[nodiscard]] std::string bars(std::string_view gpu) const;

 private:
  std::map<std::string, std::deque<std::optional<double>>, std::less<>> percents_;
};

/// The short name of a GPU: that of its node, where it has one.
std::string short_name(const Report& report, std::string_view gpu);

/// Each GPU, with its owners beneath it and their processes beneath them.
std::string to_gpu_table(const Report& report, Screen screen, const UseHistory& history);

}  // namespace gputally
