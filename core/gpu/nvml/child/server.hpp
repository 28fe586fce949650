#pragma once

#include <string>
#include <vector>

namespace gputally::nvml {

/// The life of the child: it loads NVML and answers requests until its parent has gone. The first
/// argument is the host root. Any others are the PCI addresses of the only GPUs that it may open.
[[noreturn]] void serve_nvml(const std::vector<std::string>& arguments);

}  // namespace gputally::nvml
