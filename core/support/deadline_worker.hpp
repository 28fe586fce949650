#pragma once

#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "core/support/clock.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// Runs work that may never return, such as a read of a driver's files, and waits for it only until
/// a deadline. Work that hangs is abandoned at destruction, so it must own all that it touches.
template <typename Answer>
class DeadlineWorker {
 public:
  struct Outcome {
    std::optional<Answer> answer;  ///< It is absent while the work is late.
    Nanos at{};                    ///< When the work finished.
    bool no_thread = false;        ///< The system refused a thread, so nothing was run.
  };

  /// Runs `work`, and rethrows what it throws. If earlier work was late, `work` is not run: this
  /// call gives that work's answer instead, or none while it is still running.
  template <typename Work>
  Outcome run(Nanos deadline, Work work) {
    if (!worker_.wait(Nanos{})) return {};
    if (outcome_->answer) return std::exchange(*outcome_, {});
    try {
      worker_.start([outcome = outcome_, work = std::move(work)]() mutable {
        outcome->answer.emplace(work());
        outcome->at = monotonic_now();
      });
    } catch (const std::system_error&) {
      return {.no_thread = true};
    }
    return worker_.wait(deadline) ? std::exchange(*outcome_, {}) : Outcome{};
  }

  [[nodiscard]] bool busy() const { return worker_.busy(); }
  /// Whether late work is still running, or has an answer that `run` has yet to give.
  [[nodiscard]] bool owes_answer() const { return busy() || outcome_->answer; }

 private:
  std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  Worker worker_;
};

}  // namespace gputally
