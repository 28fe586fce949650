#include "core/engine/engine.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/ledger/ledger.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

using Clock = std::chrono::steady_clock;
using Lines = std::vector<std::pair<Severity, std::string>>;

constexpr std::size_t kLongestLogLine = 900;
constexpr std::size_t kMostUnreadLogLines = 100;

std::int64_t unix_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

Health collect(Source& source, Snapshot& snapshot) {
  try {
    return source.collect(snapshot);
  } catch (const std::exception& error) {
    return {Status::Failed, error.what()};
  }
}

}  // namespace

/// What the sampling thread shares with the polling one. It outlives the Engine if a source hangs.
class Engine::Sampler {
 public:
  Sampler(Sources sources, const Rules& rules, Timing timing, bool keeps_snapshots)
      : sources_(std::move(sources)),
        timing_(timing),
        keeps_snapshots_(keeps_snapshots),
        ledger_(rules) {
    for (const auto& source : sources_) states_.push_back({.name = std::string(source->name())});
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, timing_.longest_gap, [&] { return stopping_ || asked_ > served_; });
      if (stopping_) return;
      const std::uint64_t serving = asked_;
      lock.unlock();
      Snapshot snapshot = sample();
      lock.lock();
      spoiled_.reset();
      if (snapshot.spoiled) {
        spoiled_ = {.unix_ms = snapshot.unix_ms, .sources = std::move(snapshot.sources)};
      } else {
        ledger_.observe(snapshot);
        if (keeps_snapshots_) kept_.push_back(std::move(snapshot));
      }
      served_ = serving;
      changed_.notify_all();
    }
  }

  Report report(Lines& lines, ReportInput& input) {
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = ++asked_;
    changed_.notify_all();
    // A read that has already outlasted one poll is not waited for again.
    const Nanos patience = overdue_read_ == reads_ ? Nanos{} : timing_.patience;
    const bool served = changed_.wait_for(lock, patience, [&] { return served_ >= ticket; });
    if (!served) overdue_read_ = reads_;
    input.stall = served ? spoiled_ : stall();
    if (!input.stall) input.snapshots = std::exchange(kept_, {});
    lines = std::exchange(lines_, {});
    denial_.reset();
    return input.stall ? stalled_report(*input.stall) : ledger_.report();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

 private:
  Snapshot sample() {
    Snapshot snapshot{.time = Clock::now().time_since_epoch(), .unix_ms = unix_ms()};
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const auto start = Clock::now();
      Health health = collect(*sources_[i], snapshot);
      const std::lock_guard lock(mutex_);
      set_health(states_[i], std::move(health));
      states_[i].duration = Clock::now() - start;
      states_[i].dropped = sources_[i]->dropped();
      snapshot.sources.push_back(states_[i]);
      ++reads_;
    }
    return snapshot;
  }

  /// Logs a change of status, once.
  void set_health(SourceSample& state, Health health) {
    const bool changed = health.status != state.health.status ||
                         health.reason.empty() != state.health.reason.empty();
    state.health = std::move(health);
    const Status status = state.health.status;
    const bool unremarkable = status == Status::Absent && reads_ < sources_.size();
    if (!changed || unremarkable || lines_.size() >= kMostUnreadLogLines) return;
    std::string line = state.name + ": ";
    line += catalogue::kStatuses.at(static_cast<std::size_t>(status));
    if (!state.health.reason.empty()) line += ": " + printable(state.health.reason);
    // Missing privileges are one matter, however many sources feel it.
    if (status == Status::Denied && denial_) {
      lines_[*denial_].second += ". " + line;
      return;
    }
    if (status == Status::Denied) denial_ = lines_.size();
    const bool fine = status == Status::Ok || status == Status::Absent;
    lines_.emplace_back(fine ? Severity::Info : Severity::Warning, std::move(line));
  }

  /// Nothing is known but which source is in the way.
  Snapshot stall() {
    Snapshot snapshot{.unix_ms = unix_ms()};
    if (states_.empty()) return snapshot;
    SourceSample& state = states_[reads_ % states_.size()];
    set_health(state, {Status::Stalled, "a read has not returned; all rows wait for it"});
    state.duration.reset();
    snapshot.sources.push_back(state);
    return snapshot;
  }

  const Sources sources_;
  const Timing timing_;
  const bool keeps_snapshots_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Ledger ledger_;
  std::vector<Snapshot> kept_;
  std::optional<Snapshot> spoiled_;  ///< The sources of the last sample, if it was.
  std::vector<SourceSample> states_;
  Lines lines_;
  std::optional<std::size_t> denial_;  ///< The place in `lines_` of the one about privileges.
  std::size_t reads_ = 0;              ///< Of all the sources, which are read in turn.
  std::uint64_t asked_ = 0;
  std::uint64_t served_ = 0;
  std::optional<std::size_t> overdue_read_;
  bool stopping_ = false;
};

Engine::Engine(Sources sources, const Rules& rules, Log log, Timing timing, InputSink input_sink)
    : sampler_(std::make_shared<Sampler>(std::move(sources), rules, timing, input_sink != nullptr)),
      log_(std::move(log)),
      input_sink_(std::move(input_sink)) {}

Engine::~Engine() {
  sampler_->stop();
}

Report Engine::poll() {
  // The thread starts with the first poll, and again if an exception has ended it.
  if (worker_.wait(Nanos{})) worker_.start([sampler = sampler_] { sampler->run(); });
  Lines lines;
  ReportInput input;
  Report report = sampler_->report(lines, input);
  if (input_sink_) input_sink_(std::move(input));
  for (const auto& [severity, line] : lines) log_(severity, truncate_utf8(line, kLongestLogLine));
  return report;
}

}  // namespace gputally
