#include "core/linux/devices/devices_reader.hpp"

namespace gputally {

Read<GpuNodes> DevicesReader::read() {
  auto outcome = worker_.run(deadline_, [finder = finder_] { return finder->find(); });
  if (outcome.answer) return {last_ = std::move(*outcome.answer), outcome.at};
  // The GPUs stay what they were, but one may have woken.
  for (Gpu& gpu : last_.gpus) gpu.suspended = false;
  return {last_,
          {},
          unanswered(outcome, {Status::Stalled, Cause::DriverBlocked,
                               "a driver's files in /proc or /sys do not answer"})};
}

}  // namespace gputally
