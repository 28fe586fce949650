#pragma once

#include <string>

namespace gputally::hardware {

/// Tables of what was true against what was reported, and of NVML's calls, made from the files of a
/// run in the working directory. Throws if there is no run there.
std::string summarize();

}  // namespace gputally::hardware
