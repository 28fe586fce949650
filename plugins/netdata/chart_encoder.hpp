#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/charts.hpp"
#include "core/model/report.hpp"

namespace gputally {

/// Speaks Netdata's plugin protocol: one chart for each instance, one context for each kind of
/// chart, and who the instance is in labels. It remembers what it has declared, because data for
/// anything else disables the plugin.
class ChartEncoder {
 public:
  explicit ChartEncoder(int update_every) : update_every_(update_every) {}

  /// Never empty: Netdata restarts a plugin that stays silent.
  std::string encode(const Report& report);

 private:
  struct Dimension {
    std::string id;
    bool incremental = false;
    std::int64_t divisor = 1;
    std::optional<std::int64_t> value;
    int missed = 0;
  };
  struct Chart {
    Kind kind{};
    const ChartInfo* info = nullptr;
    std::string subject;
    std::string labels;  ///< As CLABEL lines.
    std::vector<Dimension> dimensions;
    bool declared = false;
  };

  void add(const Row& row);
  void write_heading(const std::string& id, const Chart& chart, bool obsolete,
                     std::string& out) const;
  /// Says whether the chart lives on.
  bool write(const std::string& id, Chart& chart, std::string& out) const;

  int update_every_;
  std::unordered_map<std::string, Chart> charts_;
};

}  // namespace gputally
