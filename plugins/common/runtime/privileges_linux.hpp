#pragma once

#include "plugins/common/options/options.hpp"

// A program's capabilities are off from its start (see `suspend_privileges`) until it has opened
// all that its caller names. Both of these must come before it starts any thread.

namespace gputally {

/// Takes up the capabilities and limits that the program was granted.
void raise_privileges(const Options& options);

/// Gives up for good all but the capabilities that a poll needs.
void lower_privileges();

}  // namespace gputally
