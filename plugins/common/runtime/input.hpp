#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/support/worker.hpp"

namespace gputally {

/// Standard input, on which an agent speaks to its plugin.
class Input {
 public:
  using Clock = std::chrono::steady_clock;

  struct Arrival {
    std::string bytes;
    bool last = false;  ///< The input has ended. That is told once.
  };

  Input();

  /// All that has come since the last call. It waits for something, until `limit` if there is one.
  Arrival take(std::optional<Clock::time_point> limit);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  Worker listener_;
};

}  // namespace gputally
