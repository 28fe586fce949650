#pragma once

#include <optional>
#include <string>

#include "core/linux/host/capabilities.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// What a systemd service and its drop-ins say of the privileges of the programs that it starts.
struct UnitLimits {
  Capabilities bounding_set = ~Capabilities{0};
  bool no_new_privileges = false;
};

/// Changes `limits` as the text of a unit, or of one of its drop-ins, does.
void apply_unit_file(std::string_view text, UnitLimits& limits);

/// Of the unit with that name, as in `netdata.service`, on the host below `root`. Absent if there
/// is no such unit.
std::optional<UnitLimits> read_unit_limits(const Directory& root, const std::string& unit);

}  // namespace gputally
