#include "core/linux/naming/detail_reader.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "core/linux/naming/detail_files.hpp"
#include "core/support/reading_time.hpp"

namespace gputally {
namespace {

constexpr std::chrono::seconds kStuckAfter{2};
/// When every read in hand has taken this long, another worker is started.
constexpr std::chrono::milliseconds kHandOverAfter{50};
/// For this long after a read has held up a poll, the polls hardly wait for that tenant.
constexpr std::chrono::seconds kDistrust{20};
constexpr std::size_t kMostWorkers = 64;
constexpr std::size_t kMostWorkersOfTenant = 8;
/// A read costs some 0.1 ms, so a crowd is spread over several polls.
constexpr std::size_t kMostWaiting = 1000;

}  // namespace

struct DetailReader::Shared {
  struct Tenant {
    std::deque<Request> queue;
    std::size_t reads = 0;  ///< Those in hand.
    ReadingTime time;
    Nanos distrusted_until{};

    [[nodiscard]] bool is_ready(Nanos now) const {
      return !queue.empty() && reads < kMostWorkersOfTenant && !time.is_spent(now);
    }
  };
  struct ReadInHand {
    std::uint32_t pid;
    Tenant* tenant;
    Nanos since;
  };

  Shared(std::shared_ptr<const Directory> directory, Frameworks clues)
      : proc(std::move(directory)), frameworks(std::move(clues)) {}

  const std::shared_ptr<const Directory> proc;
  const Frameworks frameworks;

  std::mutex mutex;
  std::condition_variable worker_left;
  std::map<TenantKey, Tenant> tenants;
  TenantKey last_served = 0;
  std::list<ReadInHand> reads;  ///< The oldest is first.
  std::size_t serving = 0;      ///< How many workers have been started and have not left.
  std::vector<Answer> answers;

  Tenant* next_in_turn(Nanos now) {
    auto place = tenants.upper_bound(last_served);
    for (std::size_t tried = 0; tried < tenants.size(); ++tried, ++place) {
      if (place == tenants.end()) place = tenants.begin();
      if (place->second.is_ready(now)) return &place->second;
    }
    return nullptr;
  }

  void serve() {
    std::unique_lock lock(mutex);
    while (Tenant* tenant = next_in_turn(monotonic_now())) {
      Answer answer{tenant->queue.front()};
      tenant->queue.pop_front();
      last_served = answer.request.tenant;
      ++tenant->reads;
      const auto read =
          reads.insert(reads.end(), {answer.request.key.pid, tenant, monotonic_now()});
      lock.unlock();
      const Nanos before = thread_cpu_time();
      try {
        answer = read_detail_files(*proc, frameworks, answer.request);
      } catch (const std::bad_alloc&) {
        answer.oversized = true;
      }
      const Nanos cost = thread_cpu_time() - before;
      lock.lock();
      tenant->time.spend(cost, monotonic_now());
      --tenant->reads;
      reads.erase(read);
      answers.push_back(std::move(answer));
    }
    --serving;
    worker_left.notify_all();
  }

  [[nodiscard]] bool all_workers_are_slow(Nanos now) const {
    return serving == reads.size() && (reads.empty() || now - reads.back().since >= kHandOverAfter);
  }

  /// Whether a poll that has waited since `began` is to go on waiting.
  [[nodiscard]] bool is_worth_waiting(Nanos began, Nanos now) const {
    const auto is_trusted = [&](const Tenant& tenant) {
      return now >= tenant.distrusted_until || now - began < kHandOverAfter;
    };
    return std::ranges::any_of(reads,
                               [&](const ReadInHand& read) {
                                 return read.since >= began && is_trusted(*read.tenant);
                               }) ||
           std::ranges::any_of(tenants, [&](const auto& entry) {
             return entry.second.is_ready(now) && is_trusted(entry.second);
           });
  }
};

DetailReader::DetailReader(std::shared_ptr<const Directory> proc, Frameworks frameworks)
    : shared_(std::make_shared<Shared>(std::move(proc), std::move(frameworks))) {}

DetailReader::~DetailReader() {
  std::unique_lock lock(shared_->mutex);
  for (auto& [key, tenant] : shared_->tenants) tenant.queue.clear();
  lock.unlock();
  // The first worker's wait for its job serves them all.
  for (bool has_waited = false; !workers_.empty(); workers_.pop_front()) {
    if (has_waited) workers_.front().abandon();
    has_waited = has_waited || workers_.front().busy();
  }
}

bool DetailReader::ask(const Request& request) {
  const std::lock_guard lock(shared_->mutex);
  std::deque<Request>& queue = shared_->tenants[request.tenant].queue;
  if (queue.size() >= kMostWaiting * (request.is_urgent ? 2 : 1)) return false;
  queue.insert(request.is_urgent ? queue.begin() : queue.end(), request);
  return true;
}

void DetailReader::add_worker() {
  auto worker = std::ranges::find(workers_, false, &Worker::busy);
  if (worker == workers_.end()) {
    if (workers_.size() >= kMostWorkers) return;
    worker = workers_.emplace(worker);
  }
  try {
    worker->start([shared = shared_] { shared->serve(); });
    ++shared_->serving;
    no_thread_ = false;
  } catch (const std::system_error&) {
    no_thread_ = true;
  }
}

std::vector<DetailReader::Answer> DetailReader::collect(Nanos patience) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  const Nanos began = monotonic_now();
  Nanos now = began;
  for (; now - began < patience; now = monotonic_now()) {
    if (shared.all_workers_are_slow(now) && shared.next_in_turn(now) != nullptr) {
      add_worker();
      if (shared.serving == shared.reads.size()) break;
    }
    if (!shared.is_worth_waiting(began, now)) break;
    shared.worker_left.wait_for(lock, std::min<Nanos>(kHandOverAfter, began + patience - now));
  }
  for (const Shared::ReadInHand& read : shared.reads) {
    if (now - read.since >= patience / 2) read.tenant->distrusted_until = now + kDistrust;
  }
  std::erase_if(shared.tenants, [&](const auto& entry) {
    const Shared::Tenant& tenant = entry.second;
    return tenant.queue.empty() && tenant.reads == 0 && tenant.time.is_unused(now) &&
           now >= tenant.distrusted_until;
  });
  if (shared.serving == 0 && workers_.size() > 1) workers_.resize(1);
  return std::exchange(shared.answers, {});
}

Health DetailReader::health() const {
  if (no_thread_) return no_thread_health();
  const std::lock_guard lock(shared_->mutex);
  if (shared_->reads.empty()) return {};
  const Shared::ReadInHand& oldest = shared_->reads.front();
  if (monotonic_now() - oldest.since <= kStuckAfter) return {};
  return {Status::Stalled, Cause::Blocked,
          "the cmdline or maps of process " + std::to_string(oldest.pid) + " blocks"};
}

}  // namespace gputally
