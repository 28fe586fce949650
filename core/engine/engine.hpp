#pragma once

#include <array>
#include <functional>
#include <memory>

#include "core/engine/source_states.hpp"
#include "core/ledger/rules.hpp"
#include "core/model/account.hpp"
#include "core/model/report.hpp"
#include "core/model/sampler.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// Takes one line of printable text. It is called only from within Engine::poll.
using Log = std::function<void(Severity, std::string_view)>;

/// Takes what each report was made from. It is called only from within Engine::poll.
using InputSink = std::function<void(ReportInput)>;

/// How a ledger outlives its program.
struct Persistence {
  std::optional<Checkpoint> start;
  /// Takes a checkpoint and the new receipts after each report, and gives lines for the log. It is
  /// called on the engine's threads, one call at a time. It may hang, and must not throw.
  std::function<LogLines(const Checkpoint&, const std::vector<OwnerAccount>&)> save;
};

/// Runs a sampler on a thread of its own, and gives reports.
///
/// However seldom it is polled, it samples every few seconds, so that no burst of work is missed.
class Engine {
 public:
  struct Timing {
    /// This is well inside the 12 s of samples that NVML keeps, and out of step with round
    /// intervals.
    Nanos longest_gap = std::chrono::milliseconds(5500);
    /// How long `poll` waits for a reader that blocks where none should.
    Nanos patience = std::chrono::seconds(5);
    /// How long it waits for the state to be saved.
    Nanos save_patience = std::chrono::milliseconds(250);
  };

  Engine(std::unique_ptr<Sampler> sampler, const Rules& rules, Log log, Timing timing,
         InputSink input_sink = {}, Persistence persistence = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Samples now, and reports on the time since the last call. The first report has no rates.
  Report poll();

 private:
  class Loop;

  void keep_loop_running();

  std::shared_ptr<Loop> loop_;
  Log log_;
  InputSink input_sink_;
  /// One runs the loop. The other is free, or is in a save that has taken too long.
  std::array<Worker, 2> workers_;
  std::size_t on_duty_ = 0;
};

}  // namespace gputally
