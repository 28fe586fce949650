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
constexpr std::size_t kMostWaitingReceipts = 10'000;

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
///
/// The sampling thread also makes each report and saves the state, while the ledger is in its
/// cache. If a save takes too long, that thread is relieved, and another one runs the loop.
class Engine::Loop {
 public:
  struct Answer {
    Report report;
    ReportInput input;
    bool needs_new_thread = false;
  };

  Loop(std::unique_ptr<Sampler> sampler, const Rules& rules, Timing timing, bool keeps_snapshots,
       Persistence persistence)
      : sampler_(std::move(sampler)),
        timing_(timing),
        keeps_snapshots_(keeps_snapshots),
        save_(std::move(persistence.save)),
        ledger_(rules),
        is_resuming_(persistence.start.has_value()) {
    if (persistence.start) ledger_.restore(*persistence.start);
  }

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
      std::optional<Snapshot> stall = observe(sample(), lock);
      if (std::exchange(served_, serving) == serving || awaited_ != serving) continue;
      const bool saves = save_ && !stall;
      answer_ = make_answer(std::move(stall));
      if (saves && !save(lock)) return;
      lock.unlock();
      changed_.notify_all();
    }
  }

  Answer report() {
    std::unique_lock lock(mutex_);
    awaited_ = ++asked_;
    lock.unlock();  // The woken thread would otherwise sleep again at once, on the mutex.
    changed_.notify_all();
    lock.lock();
    // A read that has already outlasted one poll is not waited for again.
    std::vector<SourceSample> stalled;
    if (sources_.still_stalled()) stalled = sources_.mark_stalled();
    if (stalled.empty() && !wait_for_answer(lock)) stalled = sources_.mark_stalled();
    awaited_ = 0;
    if (!answer_) return make_answer(Snapshot{.unix_ms = unix_ms(), .sources = stalled});
    answer_->needs_new_thread = std::exchange(save_awaited_until_, std::nullopt).has_value();
    return *std::exchange(answer_, std::nullopt);
  }

  LogLines take_lines() {
    LogLines lines = sources_.take_lines();
    const std::lock_guard lock(mutex_);
    std::ranges::move(std::exchange(save_lines_, {}), std::back_inserter(lines));
    return lines;
  }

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

  /// Takes the lock. Gives the time and the sources of a snapshot that the ledger must not see.
  std::optional<Snapshot> observe(Snapshot snapshot, std::unique_lock<std::mutex>& lock) {
    lock.lock();
    if (snapshot.spoiled || (is_resuming_ && is_starting(snapshot))) {
      return Snapshot{.unix_ms = snapshot.unix_ms, .sources = std::move(snapshot.sources)};
    }
    is_resuming_ = false;
    ledger_.observe(snapshot);
    if (keeps_snapshots_) kept_.push_back(std::move(snapshot));
    return std::nullopt;
  }

  Answer make_answer(std::optional<Snapshot> stall) {
    if (!stall) return {ledger_.report(), {.snapshots = std::exchange(kept_, {})}};
    Report report = ledger_.stalled_report(*stall);
    return {std::move(report), {.stall = std::move(stall)}};
  }

  /// Lets go of the lock meanwhile. Says whether this thread is still the one that runs the loop.
  bool save(std::unique_lock<std::mutex>& lock) {
    if (receipts_.size() < kMostWaitingReceipts) {
      std::ranges::move(ledger_.take_receipts(), std::back_inserter(receipts_));
    }
    if (is_saving_) return true;
    ledger_.save(checkpoint_);
    const std::vector<OwnerAccount> receipts = std::exchange(receipts_, {});
    is_saving_ = true;
    save_awaited_until_ = monotonic_now() + timing_.save_patience;
    lock.unlock();
    LogLines lines = save_(checkpoint_, receipts);
    lock.lock();
    is_saving_ = false;
    std::ranges::move(lines, std::back_inserter(save_lines_));
    return std::exchange(save_awaited_until_, std::nullopt).has_value();
  }

  /// Waits for a report, and then for its save. Nobody wakes it between the two.
  bool wait_for_answer(std::unique_lock<std::mutex>& lock) {
    const Nanos limit = monotonic_now() + timing_.patience;
    while (!answer_ || save_awaited_until_) {
      const Nanos left = save_awaited_until_.value_or(limit) - monotonic_now();
      if (left <= Nanos{}) break;
      changed_.wait_for(lock, std::min(left, timing_.save_patience));
    }
    return answer_.has_value();
  }

  const std::unique_ptr<Sampler> sampler_;
  const Timing timing_;
  const bool keeps_snapshots_;
  const decltype(Persistence::save) save_;
  SourceStates sources_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::vector<Snapshot> kept_;
  std::uint64_t asked_ = 0;
  std::uint64_t served_ = 0;
  std::uint64_t awaited_ = 0;  ///< The request whose answer is being waited for, or 0.
  std::optional<Answer> answer_;
  bool stopping_ = false;
  bool is_resuming_;  ///< The ledger has a checkpoint, and has seen no snapshot since.
  bool is_saving_ = false;
  Checkpoint checkpoint_;  ///< While `is_saving_`, it is the saving thread's alone.
  std::optional<Nanos> save_awaited_until_;  ///< It is absent once the saving thread is relieved.
  std::vector<OwnerAccount> receipts_;       ///< These wait for an earlier save to end.
  LogLines save_lines_;
};

Engine::Engine(std::unique_ptr<Sampler> sampler, const Rules& rules, Log log, Timing timing,
               InputSink input_sink, Persistence persistence)
    : loop_(std::make_shared<Loop>(std::move(sampler), rules, timing, input_sink != nullptr,
                                   std::move(persistence))),
      log_(std::move(log)),
      input_sink_(std::move(input_sink)) {}

Engine::~Engine() {
  loop_->stop();
}

void Engine::keep_loop_running() {
  Worker& worker = workers_.at(on_duty_);
  if (worker.wait(Nanos{})) worker.start([loop = loop_] { loop->run(); });
}

Report Engine::poll() {
  // The thread starts with the first poll, and again if an exception has ended it.
  keep_loop_running();
  Loop::Answer answer = loop_->report();
  if (answer.needs_new_thread) {
    on_duty_ = 1 - on_duty_;
    // Its own last save has ended, but it may not have left the loop yet.
    workers_.at(on_duty_).wait(Timing{}.patience);
    keep_loop_running();
  }
  if (input_sink_) input_sink_(std::move(answer.input));
  for (const auto& [severity, line] : loop_->take_lines()) {
    log_(severity, truncate_utf8(line, kLongestLogLine));
  }
  return std::move(answer.report);
}

}  // namespace gputally
