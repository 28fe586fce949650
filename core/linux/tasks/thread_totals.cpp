#include "core/linux/tasks/thread_totals.hpp"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

/// A thread's last report can trail its exit by an RCU grace period, which may be lazy.
constexpr std::chrono::seconds kKeepUnseen{30};

template <typename Threads>
auto same_id(Threads& threads, std::uint64_t id) {
  struct ById {
    bool operator()(const ThreadTotals::Thread& one, std::uint64_t other) const {
      return one.key.id < other;
    }
    bool operator()(std::uint64_t one, const ThreadTotals::Thread& other) const {
      return one < other.key.id;
    }
  };
  return std::equal_range(threads.begin(), threads.end(), id, ById{});
}

}  // namespace

ThreadTotals::Thread& ThreadTotals::thread(ThreadKey key, bool leads, Nanos now) {
  const auto [first, last] = same_id(threads_, key.id);
  auto found =
      std::find_if(first, last, [&](const Thread& one) { return one.key.start == key.start; });
  if (found == last) found = leads && first != last ? last - 1 : threads_.insert(last, Thread{});
  found->key = key;
  found->seen = now;
  return *found;
}

Nanos ThreadTotals::update(Thread& thread, const ThreadValues& values) {
  const std::int64_t cpu_before = thread.values[0];
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) continue;
    const std::int64_t growth = std::max<std::int64_t>(*values[i] - thread.values[i], 0);
    thread.values[i] += growth;
    totals_[i] += growth;
    current_[i] = true;
  }
  return Nanos(thread.values[0] - cpu_before);
}

void ThreadTotals::list(Thread& thread, const ReleasedValues& released, Nanos now) {
  thread.listed = now;
  // A thread may be released during the pass. The lowest sum holds none of those that were listed.
  released_ = std::min(released_.value_or(released), released);
}

void ThreadTotals::erase(ThreadKey key) {
  const auto [first, last] = same_id(threads_, key.id);
  const auto found =
      std::find_if(first, last, [&](const Thread& one) { return one.key.start == key.start; });
  if (found != last) threads_.erase(found);
}

bool ThreadTotals::knows(ThreadKey key) const {
  const auto [first, last] = same_id(threads_, key.id);
  return std::any_of(first, last, [&](const Thread& one) { return one.key.start == key.start; });
}

void ThreadTotals::finish(Nanos now, Readings& readings) {
  // The kernel's own sum also has the threads that were never seen. Both are lower bounds.
  // But it may already have the growth that a thread's last report is about to add.
  auto sums = std::exchange(released_, std::nullopt);
  if (sums && !(has_used_released_ && std::ranges::any_of(threads_, &Thread::owes_last_report))) {
    has_used_released_ = true;
    for (const Thread& one : threads_) {
      if (one.listed != now) continue;
      for (std::size_t i = 0; i < kReleasedMetrics; ++i) (*sums)[i] += one.values[i];
    }
    for (std::size_t i = 0; i < kReleasedMetrics; ++i) {
      totals_[i] = std::max(totals_[i], (*sums)[i]);
    }
  }
  std::erase_if(threads_, [&](const Thread& one) { return now - one.seen > kKeepUnseen; });
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    if (std::exchange(current_[i], false)) readings.set(kThreadMetrics[i], totals_[i]);
  }
}

}  // namespace gputally
