#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

namespace gputally {

/// A thread for work that may never return, such as a call into a GPU driver. It runs one job at a
/// time, and a job that hangs is never replaced. Destruction abandons such a job, so a job must own
/// (by shared pointer) all that it touches. Its starter may touch the same while it is not busy.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Starts `job`, unless the last one is still running. Throws std::system_error.
  bool start(std::function<void()> job);

  /// Waits at most `limit`, and says whether the worker is free. Rethrows what a job threw.
  bool wait(std::chrono::nanoseconds limit);

  [[nodiscard]] bool busy() const;

  /// Gives up on the job in hand at once, where destruction would wait a little for it.
  void abandon();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace gputally
