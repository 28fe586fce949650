#pragma once

#include <functional>
#include <memory>

#include "core/ledger/rules.hpp"
#include "core/model/report.hpp"
#include "core/model/source.hpp"
#include "core/support/worker.hpp"

namespace gputally {

enum class Severity : std::uint8_t { Info, Warning, Error };

/// Takes one line of printable text. It is called only from within Engine::poll.
using Log = std::function<void(Severity, std::string_view)>;

/// Is shown what each report was made from, likewise.
using InputSink = std::function<void(ReportInput)>;

/// Reads the sources on a thread of its own, and gives reports.
///
/// However seldom it is polled, it samples every few seconds, so that no burst of work is missed.
class Engine {
 public:
  struct Timing {
    /// Well inside the 12 s of samples that NVML keeps, and out of step with round intervals.
    Nanos longest_gap = std::chrono::milliseconds(5500);
    /// How long `poll` waits for a source that blocks where none should.
    Nanos patience = std::chrono::seconds(5);
  };

  Engine(Sources sources, const Rules& rules, Log log, Timing timing, InputSink input_sink = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Samples now, and reports on the time since the last call. The first report has no rates.
  Report poll();

 private:
  class Sampler;
  std::shared_ptr<Sampler> sampler_;
  Log log_;
  InputSink input_sink_;
  Worker worker_;
};

}  // namespace gputally
