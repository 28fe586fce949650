#include "core/engine/engine.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/ledger/ledger.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::size_t kLongestLogLine = 900;

std::int64_t unix_ms() {
  return unix_now() / std::chrono::milliseconds(1);
}

/// A driver that is starting lists no holders, and a restored ledger would take them to have left.
bool is_starting(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.sources, [](const SourceSample& source) {
    return source.health.cause == Cause::Starting;
  });
}

}  // namespace

/// What the sampling thread shares with the polling one. It outlives the Engine if a reader hangs.
class Engine::Loop {
 public:
  Loop(std::unique_ptr<Sampler> sampler, const Rules& rules, Timing timing, bool keeps_snapshots)
      : sampler_(std::move(sampler)),
        timing_(timing),
        keeps_snapshots_(keeps_snapshots),
        ledger_(rules) {}

  void run() {
    // The gap is counted from the start of a poll, so that a slow reader does not stretch it.
    for (Nanos began = monotonic_now();;) {
      std::unique_lock lock(mutex_);
      const Nanos wait =
          std::max(began + timing_.longest_gap - monotonic_now(), timing_.longest_gap / 2);
      changed_.wait_for(lock, wait, [&] { return stopping_ || asked_ > served_; });
      if (stopping_) return;
      const std::uint64_t serving = asked_;
      lock.unlock();
      began = monotonic_now();
      Snapshot snapshot = sample();
      lock.lock();
      spoiled_.reset();
      if (snapshot.spoiled || (is_resuming_ && is_starting(snapshot))) {
        spoiled_ = {.unix_ms = snapshot.unix_ms, .sources = std::move(snapshot.sources)};
      } else {
        is_resuming_ = false;
        ledger_.observe(snapshot);
        if (keeps_snapshots_) kept_.push_back(std::move(snapshot));
      }
      served_ = serving;
      lock.unlock();
      changed_.notify_all();
    }
  }

  Report report(ReportInput& input) {
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = ++asked_;
    lock.unlock();  // The woken thread would otherwise sleep again at once, on the mutex.
    changed_.notify_all();
    lock.lock();
    const auto served = [&] { return served_ >= ticket; };
    // A read that has already outlasted one poll is not waited for again.
    std::vector<SourceSample> stalled;
    if (sources_.still_stalled()) stalled = sources_.mark_stalled();
    if (stalled.empty() && !changed_.wait_for(lock, timing_.patience, served)) {
      stalled = sources_.mark_stalled();
    }
    input.stall = served() ? spoiled_ : Snapshot{.unix_ms = unix_ms(), .sources = stalled};
    if (input.stall) return ledger_.stalled_report(*input.stall);
    input.snapshots = std::exchange(kept_, {});
    return ledger_.report();
  }

  void restore(const Checkpoint& checkpoint) {
    ledger_.restore(checkpoint);
    is_resuming_ = true;
  }

  std::pair<Checkpoint, std::vector<OwnerAccount>> take_state() {
    const std::lock_guard lock(mutex_);
    return {ledger_.save(), ledger_.take_receipts()};
  }

  LogLines take_lines() { return sources_.take_lines(); }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

 private:
  Snapshot sample() {
    const std::int64_t began = unix_ms();
    sources_.take_samples();  // An exception may have ended the last poll halfway.
    Snapshot snapshot = sampler_->sample(sources_);
    snapshot.unix_ms = began;
    snapshot.sources = sources_.take_samples();
    return snapshot;
  }

  const std::unique_ptr<Sampler> sampler_;
  const Timing timing_;
  const bool keeps_snapshots_;
  SourceStates sources_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::vector<Snapshot> kept_;
  std::optional<Snapshot> spoiled_;  ///< The sources of the last snapshot, if that was spoiled.
  std::uint64_t asked_ = 0;
  std::uint64_t served_ = 0;
  bool stopping_ = false;
  bool is_resuming_ = false;  ///< The ledger has a checkpoint, and has seen no snapshot since.
};

Engine::Engine(std::unique_ptr<Sampler> sampler, const Rules& rules, Log log, Timing timing,
               InputSink input_sink, Persistence persistence)
    : loop_(std::make_shared<Loop>(std::move(sampler), rules, timing, input_sink != nullptr)),
      log_(std::move(log)),
      input_sink_(std::move(input_sink)),
      save_(std::move(persistence.save)) {
  if (persistence.start) loop_->restore(*persistence.start);
}

Engine::~Engine() {
  loop_->stop();
}

Report Engine::poll() {
  // The thread starts with the first poll, and again if an exception has ended it.
  if (worker_.wait(Nanos{})) worker_.start([loop = loop_] { loop->run(); });
  ReportInput input;
  Report report = loop_->report(input);
  if (save_ && !input.stall) std::apply(save_, loop_->take_state());
  if (input_sink_) input_sink_(std::move(input));
  for (const auto& [severity, line] : loop_->take_lines()) {
    log_(severity, truncate_utf8(line, kLongestLogLine));
  }
  return report;
}

}  // namespace gputally
