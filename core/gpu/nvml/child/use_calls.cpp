#include "core/gpu/nvml/child/use_calls.hpp"

#include <algorithm>

namespace gputally::nvml {
namespace {

constexpr unsigned kUsualEntries = 256;
constexpr unsigned kMostEntries = 1U << 16U;
constexpr int kAttempts = 3;

/// Runs `call(entries, count)` with ever more room, and leaves what it wrote in `entries`.
template <typename Entry, typename Call>
Code fill(std::vector<Entry>& entries, Call call) {
  unsigned count = 0;
  Code code = Code::InsufficientSize;
  for (int attempt = 0; attempt < kAttempts && code == Code::InsufficientSize; ++attempt) {
    count = std::min(count, kMostEntries) + kUsualEntries;
    entries.assign(count, {});
    code = call(entries.data(), count);
  }
  entries.resize(code == Code::Success ? std::min<std::size_t>(count, entries.size()) : 0);
  return code == Code::NotFound ? Code::Success : code;  // That is the usual answer of an idle GPU.
}

}  // namespace

History read_history(GpuCalls& gpu, SamplingType type) {
  std::vector<Sample> samples;
  ValueType value_type{};
  // The whole ring is asked for, so that a step of the driver's clock cannot hide it.
  History history{fill(samples, [&](Sample* room, unsigned& count) {
    return gpu.call({"nvmlDeviceGetSamples"}, type, std::uint64_t{0}, &value_type, &count, room);
  })};
  for (const Sample& sample : samples) {
    if (sample.microseconds == 0) continue;
    const auto percent = to_number(value_type, sample.value);
    if (percent && *percent <= 100) {
      history.percent_by_time[sample.microseconds] = *percent;
    } else {
      ++history.rejected;
    }
  }
  return history;
}

ProcessRecords read_process_use(GpuCalls& gpu, std::uint64_t cursor) {
  std::vector<ProcessUse> uses;
  ProcessRecords found{fill(uses, [&](ProcessUse* room, unsigned& count) {
    ProcessUseRequest request{kProcessUseVersion, count, cursor, room};
    const Code code = gpu.call({"nvmlDeviceGetProcessesUtilizationInfo"}, &request);
    count = request.count;
    return code;
  })};
  for (const ProcessUse& use : uses) {
    found.records.push_back({use.pid,
                             use.microseconds,
                             {use.sm, use.memory, use.encoder, use.decoder, use.jpeg, use.ofa}});
  }
  return found;
}

ProcessRecords read_process_samples(GpuCalls& gpu, std::uint64_t cursor) {
  std::vector<ProcessSample> samples;
  ProcessRecords found{fill(samples, [&](ProcessSample* room, unsigned& count) {
    return gpu.call({"nvmlDeviceGetProcessUtilization"}, room, &count, cursor);
  })};
  for (const ProcessSample& sample : samples) {
    found.records.push_back({sample.pid,
                             sample.unix_microseconds,
                             {sample.sm, sample.memory, sample.encoder, sample.decoder}});
  }
  return found;
}

}  // namespace gputally::nvml
