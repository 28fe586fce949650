#pragma once

#include <string>

#include "plugins/cli/gpu_table.hpp"

namespace gputally {

struct TableExtras {
  UseHistory history;
  bool lacks_state = false;  ///< Idle times go back no further than this program's start.
  std::string warning;       ///< For the last lines.
};

/// The report for a person: the longest idle holder first, and then each GPU with its owners.
std::string to_table(const Report& report, Screen screen, const TableExtras& extras = {});

}  // namespace gputally
