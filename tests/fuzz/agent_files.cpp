// A systemd unit and an agent's configuration, as the doctor reads them.

#include "fuzzing.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/cli/grants_linux.hpp"
#include "plugins/cli/units_linux.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  UnitLimits limits;
  apply_unit_file(input, limits);
  // The doctor's remedy is a drop-in with this line, which must work after any unit.
  apply_unit_file("CapabilityBoundingSet=" + names_of(kNeededCapabilities), limits);
  ensure((limits.bounding_set & kNeededCapabilities) == kNeededCapabilities);
  ensure(!has_setting(settings_in(input), {"#"}));
}
