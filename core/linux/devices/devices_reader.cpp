#include "core/linux/devices/devices_reader.hpp"

namespace gputally {

Read<GpuNodes> DevicesReader::read() {
  auto outcome = worker_.run(deadline_, [finder = finder_] { return finder->find(); });
  if (outcome.answer) {
    last_ = std::move(*outcome.answer);
    if (last_.missing.empty()) return {last_, outcome.at};
    return {last_, outcome.at, {Status::Failed, Cause::NoDevice, last_.missing}};
  }
  // The GPUs stay what they were, but one may have woken.
  for (Gpu& gpu : last_.gpus) gpu.suspended = false;
  return {last_,
          {},
          unanswered(outcome, {Status::Stalled, Cause::DriverBlocked,
                               "a driver's files in /proc or /sys do not answer"})};
}

}  // namespace gputally
