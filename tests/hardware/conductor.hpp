#pragma once

#include <string>
#include <vector>

#include "plan.hpp"

namespace gputally::hardware {

struct Settings {
  std::vector<std::string> gputally;  ///< The words that start it.
  std::vector<Load> loads;
  Micros interval = 0;    ///< Between gputally's reports. NVML is asked twice as often.
  Micros time_limit = 0;  ///< No load goes on past this.
};

/// The PCI address of the GPU that the loads will run on. Throws if there is none.
std::string find_gpu();

/// Runs each load while NVML, gputally and nvidia-smi watch, and leaves their files in the working
/// directory. False if a load failed or had no time. Throws if NVML does not know the GPU.
bool conduct(const Settings& settings, const std::string& pci_address, Micros began);

}  // namespace gputally::hardware
