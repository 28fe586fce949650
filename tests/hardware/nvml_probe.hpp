#pragma once

#include <functional>
#include <string>

#include "clocks.hpp"

namespace gputally::hardware {

/// Asks NVML about one GPU every `period` until the process is ended, and writes each call to the
/// answers' file as it was answered. It gives `found` the GPU's UUID first, or throws.
[[noreturn]] void probe_nvml(const std::string& pci_address, Micros period,
                             const std::function<void(const std::string&)>& found);

}  // namespace gputally::hardware
