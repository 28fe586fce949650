#include "plugins/common/runtime/input.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

/// What an agent goes on writing while it reads nothing is passed over.
constexpr std::size_t kLargestBacklog = std::size_t{1} << 20U;

}  // namespace

struct Input::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  Arrival waiting;

  void listen() {
    for (bool open = true; open;) {
      const std::string bytes = read_input();
      open = !bytes.empty();
      const std::lock_guard lock(mutex);
      if (waiting.bytes.size() < kLargestBacklog) waiting.bytes += bytes;
      waiting.last = !open;
      changed.notify_all();
    }
  }
};

Input::Input() : shared_(std::make_shared<Shared>()) {
  listener_.start([shared = shared_] { shared->listen(); });
}

Input::Arrival Input::take(std::optional<Clock::time_point> limit) {
  std::unique_lock lock(shared_->mutex);
  const auto arrived = [&] { return !shared_->waiting.bytes.empty() || shared_->waiting.last; };
  if (limit) {
    shared_->changed.wait_until(lock, *limit, arrived);
  } else {
    shared_->changed.wait(lock, arrived);
  }
  return std::exchange(shared_->waiting, {});
}

}  // namespace gputally
