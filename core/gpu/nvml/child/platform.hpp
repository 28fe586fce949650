#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// What the child needs of its operating system. CMake picks the file that defines it.

namespace gputally::nvml {

/// Takes the channel to the parent from the standard streams, and closes or silences all else that
/// the child has inherited. The library may then print what it likes.
void isolate_child();

/// Blocks for the parent's next requests. It gives an empty text once the parent has gone.
std::string receive_requests();
void send_reply(std::string_view line);

/// Ends the child at once, whatever its other threads are doing.
[[noreturn]] void end_child();

/// Whether this is Windows, where the performance counters read most GPUs' processes.
bool has_performance_counters();

struct Resources {
  std::size_t bytes = 0;
  std::size_t descriptors = 0;
};
Resources resources_in_use();

}  // namespace gputally::nvml
