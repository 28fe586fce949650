#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/model/snapshot.hpp"

namespace gputally {

/// The totals that the kernel keeps for each thread, in the order in which they are passed around.
inline constexpr std::array kThreadMetrics{
    metric("cpu_seconds_total"),     metric("ctx_voluntary_total"),
    metric("ctx_involuntary_total"), metric("runqueue_seconds_total"),
    metric("read_bytes_total"),      metric("write_bytes_total")};
/// For so many of them, from the first, it also keeps the sum of a process's released threads.
constexpr std::size_t kReleasedMetrics = 3;

using ThreadValues = std::array<std::optional<std::int64_t>, kThreadMetrics.size()>;
using ReleasedValues = std::array<std::int64_t, kReleasedMetrics>;

struct ThreadKey {
  std::uint64_t id = 0;
  std::uint64_t start = 0;
};

/// Adds a process's threads into totals that never fall as threads come and go.
///
/// Each thread's own totals are cumulative and only their growth is added, so a thread may be
/// reported any number of times, by any route and in any order, without counting twice.
class ThreadTotals {
 public:
  struct Thread {
    ThreadKey key;
    Nanos seen{};
    Nanos listed{-1};  ///< When it was last in the kernel's list of the process's threads.
    std::array<std::int64_t, kThreadMetrics.size()> values{};
    bool owes_last_report = false;  ///< It has exited, and its final totals are still to come.
  };

  /// `leads` says that it is the process's leader. A thread that execs takes the leader's start
  /// time.
  Thread& thread(ThreadKey key, bool leads, Nanos now);
  /// Gives the CPU time that the thread has had since its last update.
  Nanos update(Thread& thread, const ThreadValues& values);
  /// Notes that `thread` is listed now, beside released threads with these sums.
  void list(Thread& thread, const ReleasedValues& released, Nanos now);
  /// The thread has been reported for the last time.
  void erase(ThreadKey key);
  [[nodiscard]] bool knows(ThreadKey key) const;
  [[nodiscard]] bool empty() const { return threads_.empty(); }

  /// Ends a poll, and sets each total that is known.
  void finish(Nanos now, Readings& readings);

 private:
  std::vector<Thread> threads_;  ///< Sorted by id.
  std::array<std::int64_t, kThreadMetrics.size()> totals_{};
  std::array<bool, kThreadMetrics.size()> current_{};
  bool has_used_released_ = false;
  std::optional<ReleasedValues> released_;
};

}  // namespace gputally
