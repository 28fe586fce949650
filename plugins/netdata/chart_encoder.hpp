#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/charts.hpp"
#include "core/model/report.hpp"
#include "plugins/common/encoding/metric_selection.hpp"

namespace gputally {

enum class Titles : std::uint8_t {
  Shared,       ///< For a dashboard that draws one chart for each context, and merges its titles.
  WithSubject,  ///< For one that draws each instance's chart, with no labels beside it.
};

/// The titles that suit a version of Netdata, given as in `v1.37.1`.
Titles titles_for(std::string_view netdata_version);

/// Speaks Netdata's plugin protocol: one chart for each instance, one context for each kind of
/// chart, and who the instance is in labels. It remembers what it has declared, because data for
/// anything else disables the plugin.
class ChartEncoder {
 public:
  explicit ChartEncoder(int update_every, MetricSelection selection = {},
                        Titles titles = Titles::Shared)
      : update_every_(update_every), selection_(std::move(selection)), titles_(titles) {}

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
    std::string title;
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
  MetricSelection selection_;
  Titles titles_;
  std::unordered_map<std::string, Chart> charts_;
};

}  // namespace gputally
