#include "core/ledger/evidence_tracker.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

/// A driver now and then leaves out a busy client, or the edge of its burst. While some client has
/// been named this recently, work that nobody is named for is unexplained only once it has lasted.
constexpr std::chrono::seconds kNeighbourMemory{30};
constexpr std::chrono::seconds kLongestUnnamedWork{6};

/// A GPU that works draws more than this many times what it does at rest.
constexpr double kWorkingPowerFactor = 1.25;

}  // namespace

void EvidenceTracker::excuse_brief_gaps(const DeviceUse& own, bool is_new_window,
                                        bool anyone_named) {
  if (anyone_named) last_named_ = own.until;
  if (evidence_.work != DeviceWork::Unexplained) {
    unexplained_for_ = {};
    unexplained_windows_ = 0;
    return;
  }
  if (is_new_window) {
    unexplained_for_ += own.until - own.from;
    ++unexplained_windows_;
  }
  const bool has_lasted = unexplained_windows_ > 1 && unexplained_for_ >= kLongestUnnamedWork;
  if (!has_lasted && last_named_ && own.until - *last_named_ <= kNeighbourMemory) {
    evidence_.work = DeviceWork::BrieflyUnnamed;
  }
}

void EvidenceTracker::compare_power(const DeviceUse& own, std::optional<std::int64_t> microjoules) {
  std::optional<double> watts;
  if (const auto before = std::exchange(last_microjoules_, microjoules); before && microjoules) {
    watts = static_cast<double>(*microjoules - *before) / 1e6 / to_seconds(own.until - last_until_);
  }
  evidence_.drew_power_in_gap = resting_watts_ && watts > *resting_watts_ * kWorkingPowerFactor;
  if (evidence_.shows_work()) {
    resting_watts_.reset();
  } else if (watts && (!resting_watts_ || own.from <= last_until_)) {
    resting_watts_ = watts;
  }
}

void EvidenceTracker::restore(const SavedPower& saved) {
  last_until_ = saved.until;
  last_microjoules_ = saved.microjoules;
  resting_watts_ = saved.resting_watts;
}

const Evidence& EvidenceTracker::observe(const Input& input, double active_percent) {
  Shares named;
  std::set<std::string> ids;
  bool anyone_working = false;
  for (ClientUse* client : input.clients) {
    client->evidence = &evidence_;
    ids.insert(client->sample->id);
    anyone_working = anyone_working || client->sample->working;
    for (const GpuEngineUse& engine : client->engines) named[engine.sample->type] += engine.share;
  }
  evidence_ = {.work = compare_use(input.own, named, active_percent),
               .own = input.own,
               .slice = input.slice};
  if (anyone_working && evidence_.work == DeviceWork::Quiet) evidence_.work = DeviceWork::NoneSeen;
  if (!input.own) return evidence_;

  const DeviceUse& own = *input.own;
  const bool is_new_window = own.until > last_until_;
  excuse_brief_gaps(own, is_new_window, busiest_share(named) > 0);
  // A client that has left since the last window may have done the work in this one.
  const bool left_now = !std::ranges::includes(ids, last_clients_);
  if (is_new_window) {
    one_has_left_ = left_now;
    last_clients_ = std::move(ids);
    compare_power(own, input.microjoules);
    last_until_ = own.until;
  }
  if (input.lists_all_clients && !one_has_left_ && !left_now && !own.has_unlisted_work) {
    evidence_.client_count = input.clients.size();
  }
  return evidence_;
}

}  // namespace gputally
