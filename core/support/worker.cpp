#include "core/support/worker.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <utility>

namespace gputally {
namespace {

/// How long a job that is under way at shutdown gets to finish.
constexpr std::chrono::milliseconds kShutdownGrace{300};

}  // namespace

struct Worker::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> job;
  std::exception_ptr failure;
  bool busy = false;
  bool stopping = false;

  // A thread that is woken while the mutex is held must sleep and be woken again, so each side
  // unlocks before it notifies.
  void serve() {
    while (true) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [this] { return busy || stopping; });
      if (!busy) return;
      auto running = std::exchange(job, nullptr);
      lock.unlock();
      std::exception_ptr thrown;
      try {
        running();
      } catch (...) {
        thrown = std::current_exception();
      }
      running = nullptr;
      lock.lock();
      failure = thrown;
      busy = false;
      lock.unlock();
      changed.notify_all();
    }
  }
};

Worker::Worker() : shared_(std::make_shared<Shared>()) {}

Worker::~Worker() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  const bool free = shared_->changed.wait_for(lock, kShutdownGrace, [&] { return !shared_->busy; });
  lock.unlock();
  if (free) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

bool Worker::start(std::function<void()> job) {
  try {
    if (!thread_.joinable()) thread_ = std::thread([shared = shared_] { shared->serve(); });
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot start a thread");
  }
  std::unique_lock lock(shared_->mutex);
  if (shared_->busy) return false;
  shared_->job = std::move(job);
  shared_->busy = true;
  lock.unlock();
  shared_->changed.notify_all();
  return true;
}

bool Worker::wait(std::chrono::nanoseconds limit) {
  std::unique_lock lock(shared_->mutex);
  if (!shared_->changed.wait_for(lock, limit, [&] { return !shared_->busy; })) return false;
  if (shared_->failure) std::rethrow_exception(std::exchange(shared_->failure, nullptr));
  return true;
}

void Worker::abandon() {
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->busy) return;
  shared_->stopping = true;
  thread_.detach();
}

bool Worker::busy() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->busy;
}

}  // namespace gputally
