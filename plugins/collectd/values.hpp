#pragma once

#include <string>
#include <vector>

#include "core/model/report.hpp"

namespace gputally {

/// One value, as `<host>/gputally-<plugin_instance>/<type>-<type_instance>`.
struct CollectdValue {
  std::string plugin_instance;  ///< The row's kind and keys.
  std::string_view type;        ///< One of collectd's stock types.
  std::string type_instance;    ///< The field.
  Value value;                  ///< An integer for a DERIVE type, and a float for a GAUGE.
};

/// No two of them have the same identifier.
std::vector<CollectdValue> to_collectd_values(const Report& report);

}  // namespace gputally
