#pragma once

#include <string>

#include "core/model/report.hpp"
#include "plugins/common/encoding/metric_selection.hpp"

namespace gputally {

/// One line for each row: measurement `gputally_<kind>`, labels as tags, and numbers as fields.
/// A row with no chosen field has no line.
std::string to_line_protocol(const Report& report, const MetricSelection& selection = {});

}  // namespace gputally
