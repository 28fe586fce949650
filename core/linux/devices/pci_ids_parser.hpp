#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gputally {

struct PciNames {
  std::string vendor;  ///< `nvidia`, `amd`, `intel`, or as the database spells it.
  std::string model;
};

/// From the text of `pci.ids`, which may be empty. What it lacks is left empty.
PciNames find_pci_names(std::string_view database, std::uint16_t vendor, std::uint16_t device);

}  // namespace gputally
