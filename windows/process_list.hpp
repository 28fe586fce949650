#pragma once

#include <string>
#include <vector>

#include "core/model/snapshot.hpp"

namespace gputally {

struct ListedProcess {
  ProcessKey key;  ///< Its start is counted from 1970.
  std::string name;
  Readings readings;
};

/// Every process, from one call that needs no rights. Throws std::runtime_error.
std::vector<ListedProcess> list_processes();

struct ProcessDetails {
  std::string user;
  std::string exe;
};

/// Empty where this account may not open the process. It may block on a domain controller.
ProcessDetails read_details(std::uint32_t pid);

}  // namespace gputally
