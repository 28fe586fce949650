#include "core/gpu/nvml/use_sampler.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace gputally::nvml {
namespace {

using std::chrono::seconds;

/// The driver keeps about this much history. After a longer gap, silence proves nothing.
constexpr seconds kHistory{12};
/// It may sample as seldom as once a second, so a shorter window can be empty under full load.
constexpr std::chrono::milliseconds kSamplePeriod{1100};
/// The device's own figure trails the end of a process's work by no more than this.
constexpr seconds kDeviceLag{2};
constexpr std::uint64_t kClockSlackMicroseconds = 5000000;
constexpr unsigned kUsualSamples = 256;
constexpr unsigned kMostSamples = 1U << 16U;
constexpr int kAttempts = 3;

std::uint64_t unix_microseconds() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() /
                                    std::chrono::microseconds(1));
}

std::optional<std::vector<ProcessSample>> fetch(const Library& library, Device device,
                                                std::uint64_t since) {
  std::vector<ProcessSample> samples;
  unsigned count = 0;
  Code code = Code::InsufficientSize;
  for (int attempt = 0; attempt < kAttempts && code == Code::InsufficientSize; ++attempt) {
    count = std::min(count, kMostSamples) + kUsualSamples;
    samples.assign(count, {});
    code = library.call({"nvmlDeviceGetProcessUtilization"}, device, samples.data(), &count, since);
  }
  if (code == Code::NotFound) count = 0;  // The normal answer of an idle GPU.
  if (code != Code::NotFound && code != Code::Success) return std::nullopt;
  samples.resize(std::min<std::size_t>(count, samples.size()));
  return samples;
}

}  // namespace

UseSampler::Window UseSampler::read(const Library& library, Device device,
                                    const ProcessList& processes, bool device_busy, Nanos now) {
  Window window;
  const std::uint64_t wall_time = unix_microseconds();
  const auto last_read = std::exchange(last_read_, std::nullopt);
  // A cursor in the future, after the wall clock steps back, would hide every sample.
  const bool continuous =
      last_read && now - *last_read <= kHistory && cursor_ <= wall_time + kClockSlackMicroseconds;
  if (!continuous) cursor_ = wall_time - kSamplePeriod / std::chrono::microseconds(1);
  const auto samples = fetch(library, device, cursor_);
  if (!samples) return window;
  last_read_ = now;

  const std::uint64_t since = cursor_;
  std::map<std::uint32_t, int> counts;
  std::map<std::uint32_t, Use> sums;
  for (const ProcessSample& sample : *samples) {
    if (sample.pid == 0 || sample.unix_microseconds <= since) continue;
    const unsigned highest = std::max({sample.sm, sample.encoder, sample.decoder});
    if (highest > 100 || sample.memory > 100 ||
        sample.unix_microseconds > wall_time + kClockSlackMicroseconds) {
      ++window.rejected;
      continue;
    }
    if (highest > 0) last_work_ = now;
    if (!processes.bytes_by_pid.contains(sample.pid)) continue;
    cursor_ = std::max(cursor_, sample.unix_microseconds);
    ++counts[sample.pid];
    Use& sum = sums[sample.pid];
    sum = {sum.sm + sample.sm, sum.encoder + sample.encoder, sum.decoder + sample.decoder};
  }
  for (const auto& [pid, sum] : sums) {
    const double whole = 100.0 * counts[pid];
    recent_[pid] = {{sum.sm / whole, sum.encoder / whole, sum.decoder / whole}, now};
  }
  std::erase_if(recent_,
                [&](const auto& entry) { return now - entry.second.time > kSamplePeriod; });
  for (const auto& [pid, recent] : recent_) window.by_pid[pid] = recent.use;

  // Some GPUs work and never name a process. Calling everyone idle there would be a lie.
  const bool unexplained = device_busy && (!last_work_ || now - *last_work_ > kDeviceLag);
  window.trusted = continuous && !unexplained;
  return window;
}

}  // namespace gputally::nvml
