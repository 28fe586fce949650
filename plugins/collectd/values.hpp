#pragma once

#include <string>
#include <vector>

#include "core/model/report.hpp"
#include "plugins/common/encoding/metric_selection.hpp"

namespace gputally {

/// One value, as `<host>/gputally-<plugin_instance>/<type>-<type_instance>`.
struct CollectdValue {
  std::string plugin_instance;  ///< The row's kind, identifier labels and keys.
  std::string_view type;        ///< One of collectd's stock types.
  std::string type_instance;    ///< The field.
  Value value;                  ///< An integer for a DERIVE type, and a float for a GAUGE.
};

/// No two of them have the same identifier. Those of `identifier_labels` that a row has follow its
/// kind, as in `owner-user_user1-account_physics--slurm_7`.
std::vector<CollectdValue> to_collectd_values(const Report& report,
                                              const MetricSelection& selection = {},
                                              std::span<const std::string> identifier_labels = {});

}  // namespace gputally
