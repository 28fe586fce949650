#pragma once

#include <array>
#include <map>
#include <vector>

#include "core/gpu/nvml/child/gpu_calls.hpp"

// The calls that tell of a GPU's use, with their answers checked. Times are the driver's own, in
// microseconds from an origin that it does not state.

namespace gputally::nvml {

struct EngineInfo {
  const char* type;
  SamplingType history;
};

/// The engines of each tick. The older call for processes knows only the first four.
inline constexpr std::array<EngineInfo, 6> kEngines{{{"sm", SamplingType::Gpu},
                                                     {"memory", SamplingType::Memory},
                                                     {"encoder", SamplingType::Encoder},
                                                     {"decoder", SamplingType::Decoder},
                                                     {"jpeg", SamplingType::Jpeg},
                                                     {"optical_flow", SamplingType::Ofa}}};
constexpr std::size_t kOlderEngines = 4;

/// The ticks that the driver still has of one engine.
struct History {
  Code code = Code::Success;  ///< An empty history is a success.
  std::map<std::uint64_t, double> percent_by_time;
  std::int64_t rejected = 0;
};

History read_history(GpuCalls& gpu, SamplingType type);

/// One process's mean use of each engine since the cursor.
struct ProcessRecord {
  std::uint32_t pid = 0;
  std::uint64_t time = 0;
  std::array<unsigned, kEngines.size()> percent{};
};

struct ProcessRecords {
  Code code = Code::Success;  ///< An answer that names nobody is a success.
  std::vector<ProcessRecord> records;
};

/// These are the newer call and the older one. Some GPUs answer only one of them.
ProcessRecords read_process_use(GpuCalls& gpu, std::uint64_t cursor);
ProcessRecords read_process_samples(GpuCalls& gpu, std::uint64_t cursor);

}  // namespace gputally::nvml
