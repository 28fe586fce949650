#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/gpu_samples.hpp"
#include "core/model/health.hpp"

// What gputally and its NVML child say to each other. A request is one byte: the number of the GPU
// to read, or kEventsRequest. A reply is one line of JSON.

namespace gputally::nvml {

/// On Windows, this first argument makes one of gputally's programs run as the child.
constexpr const char* kChildArgument = "--nvml-child";

constexpr unsigned kMostGpus = 255;
constexpr unsigned char kEventsRequest = 255;
constexpr std::size_t kLongestReply = std::size_t{4} << 20U;

/// One reading of one GPU.
struct Round {
  DeviceSample device;  ///< Its `gpu` is empty if the driver gave no handle or no name.
  /// Those that are `measured` have the same engines, each with a `share`. The others have none.
  std::vector<ClientSample> clients;
  Health health;
  bool lost = false;
  /// The library has lost its driver, and only a new process can find it again.
  bool needs_restart = false;
  std::int64_t rejected = 0;  ///< The entries and samples that could not be real.
  Nanos duration{};
};

/// Each reply has one of its optional members.
struct Reply {
  unsigned gpu = 0;
  Nanos duration{};  ///< How long the library took to start, or to give the GPU's handle.
  std::optional<unsigned> gpu_count;  ///< The library has started.
  std::optional<Health> failure;      ///< The child is about to end.
  std::optional<Round> round;
  std::optional<std::int64_t> xid;
};

std::string to_line(Reply reply);
/// Throws std::invalid_argument for a line that is no reply.
Reply parse_reply(std::string_view line);

}  // namespace gputally::nvml
