#include "core/ledger/limit_tracker.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::array<std::string_view, 5> kServingFrameworks{"vllm", "sglang", "triton", "ollama",
                                                             "llama.cpp"};

std::int64_t growth_of(const Posting& posting, Metric id) {
  const auto change = std::ranges::find(posting.changes, id, &Change::metric);
  return change != posting.changes.end() && change->timed ? change->growth : 0;
}

bool is_python(const Identity& identity) {
  return lower_case(identity.comm).starts_with("python") ||
         base_name(identity.exe).starts_with("python");
}

/// Whether a steady cause can miss a report. A wait for storage is seen at an instant, and a pause
/// of the whole host, such as a hypervisor makes, lowers what is measured in cores or faults.
bool may_miss_a_report(Limit limit) {
  return limit == Limit::Memory || limit == Limit::Storage || limit == Limit::OneThread ||
         limit == Limit::Workers;
}

bool is_unasked_server(const Row& owner, bool has_peers) {
  const bool serves = std::ranges::count(kServingFrameworks, owner.text("framework")) > 0 ||
                      (owner.number(metric("requests_total")) > 0 && !has_peers);
  // A reply that streams is no new request. Recordings of the first release show it only as sends.
  return serves && owner.number(metric("requests_s")) == 0 &&
         owner.number(metric("inflight_requests")) == 0 &&
         owner.number(metric("request_rate_estimate")).value_or(0) < 1;
}

}  // namespace

void LimitTracker::post(const ProcessSample& process, const Posting& posting, bool has_clients) {
  if (!process.threads && !has_clients) return;
  sums_.has_peers = sums_.has_peers || process.identity->has_peers;
  sums_.major_faults += posting.memory_growth.major_faults;
  sums_.rss_growth += posting.memory_growth.rss;

  const bool knows_threads = process.threads && !process.ended;
  const ThreadSigns threads = knows_threads ? *process.threads : ThreadSigns{};
  sums_.knows_threads = sums_.knows_threads || knows_threads;
  stopped_now_ = stopped_now_ || (has_clients && threads.is_stopped);
  waits_for_storage_ = waits_for_storage_ || threads.waits_for_storage;

  if (posting.still.any()) return;
  storage_bytes_ += growth_of(posting, metric("read_bytes_total")) +
                    growth_of(posting, metric("write_bytes_total"));
  sums_.has_replied = sums_.has_replied || growth_of(posting, metric("reply_writes")) > 0;
  const Nanos cpu(growth_of(posting, metric("cpu_seconds_total")));
  if (cpu == Nanos{}) return;
  Member& member = members_[process.key];
  member.is_holder = has_clients;
  member.is_python = has_clients && is_python(*process.identity);
  member.cpu += cpu;
  member.busiest_thread += std::min(threads.busiest, cpu);
}

void LimitTracker::end_sample(const Tick& tick) {
  sums_.span += tick.elapsed;
  if (std::exchange(waits_for_storage_, false)) sums_.in_storage_wait += tick.elapsed;
  is_stopped_ = std::exchange(stopped_now_, false);
  storage_bytes_ = 0;
}

LimitSigns LimitTracker::signs(const Row& owner, const Rules& rules) const {
  const double seconds = to_seconds(sums_.span);
  const auto field = [&](Metric id) { return owner.number(id).value_or(0); };
  LimitSigns signs{
      .knows_threads = sums_.knows_threads,
      .is_stopped = is_stopped_,
      .throttled = field(metric("cpu_throttled_fraction")),
      .runqueue = field(metric("runqueue_s")),
      .memory_pressure = field(metric("memory_pressure_avg10")),
      .storage_share = to_seconds(sums_.in_storage_wait) / seconds,
      .major_faults_s = static_cast<double>(sums_.major_faults) / seconds,
      .read_bytes_s = field(metric("read_bytes_s")),
      .rss_growth_s = static_cast<double>(sums_.rss_growth) / seconds,
      .is_unasked_server = !sums_.has_replied && is_unasked_server(owner, sums_.has_peers)};
  double all_workers = 0;
  for (const auto& [key, member] : members_) {
    const double cores = to_seconds(member.cpu) / seconds;
    signs.cores += cores;
    if (member.is_holder) {
      signs.busiest_holder = std::max(signs.busiest_holder, cores);
      signs.busiest_thread =
          std::max(signs.busiest_thread, to_seconds(member.busiest_thread) / seconds);
      if (member.is_python) signs.python_holder = std::max(signs.python_holder, cores);
    } else if (cores >= rules.asleep_cores) {
      signs.least_worker = signs.workers > 0 ? std::min(signs.least_worker, cores) : cores;
      all_workers += cores;
      signs.worker_cores = all_workers / ++signs.workers;
    }
  }
  return signs;
}

void LimitTracker::judge(const std::optional<LimitFinding>& settled, const Row& owner,
                         bool is_frozen, const Rules& rules) {
  std::vector<LimitFinding> fits;
  if (sums_.span > Nanos{}) {
    LimitSigns found = signs(owner, rules);
    found.is_stopped = found.is_stopped || is_frozen;
    fits = fitting_limits(found, rules);
  }
  const bool was_excused = std::exchange(is_excused_, false);
  if (finding_ && may_miss_a_report(finding_->limit) && !was_excused &&
      (fits.empty() || fits.front().limit > finding_->limit)) {
    fits.insert(fits.begin(),
                {finding_->limit, "it applied in the last report, and not in this one"});
    is_excused_ = true;
  }
  // The first cause that fits for two reports running wins.
  const auto lasting =
      std::ranges::find_first_of(fits, last_fits_, {}, &LimitFinding::limit, &LimitFinding::limit);
  const LimitFinding finding = settled.value_or(
      lasting != fits.end() ? *lasting
                            : LimitFinding{Limit::Unknown, "no cause has fitted twice running"});
  // A cause has its row from when it first fits, so that a back end sees its total start at 0.
  if (!settled && !fits.empty()) times.try_emplace(std::string(word_of(fits.front().limit)));
  if (finding.limit != Limit::None) times[std::string(word_of(finding.limit))] += sums_.span;
  skip_report();
  finding_ = finding;
  last_fits_ = std::move(fits);
}

void LimitTracker::skip_report() {
  finding_.reset();
  last_fits_.clear();
  sums_ = {};
  members_.clear();
}

void LimitTracker::write(std::string_view owner, std::vector<Row>& rows) const {
  for (const auto& [cause, time] : times) {
    Row& row = rows.emplace_back(Kind::OwnerCause).label("owner", owner).label("cause", cause);
    row.set_state(metric("limiting"), finding_ && word_of(finding_->limit) == cause);
    row.set_raw(metric("limited_seconds_total"), time.count());
  }
}

}  // namespace gputally
