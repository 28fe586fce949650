#pragma once

#include <functional>

#include "core/linux/allocations/owner_cgroups.hpp"
#include "core/linux/allocations/records.hpp"
#include "core/linux/naming/name_file_reader.hpp"

namespace gputally {

/// What the readers of each scheduler's files share in one poll.
struct AllocationQuery {
  const Host& host;
  NameFileReader& names;
  /// Gives the pods' and jobs' cgroups, which are looked for only if somebody asks.
  std::function<const OwnerCgroups&()> cgroups;
};

}  // namespace gputally
