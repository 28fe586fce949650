#pragma once

#include <ctime>
#include <unordered_map>
#include <utility>

#include "core/linux/tasks/task.hpp"
#include "core/linux/tasks/thread_totals.hpp"

namespace gputally {

/// When to look at all of a process's descriptors, where no hook tells of a change.
class ScanSchedule {
 public:
  /// Whatever the signs, no look is put off for longer: a descriptor can arrive unannounced.
  static constexpr std::chrono::seconds kLongestGap{20};

  void note_run() { ran_ = true; }
  void note_no_change() { ran_ = false; }
  [[nodiscard]] bool due(Nanos now) const { return ran_ && now >= earliest_; }
  [[nodiscard]] bool overdue(Nanos now) const { return now >= latest_; }
  /// A look costs about a microsecond for each descriptor, so a large table waits longer.
  void note_scan(Nanos now, std::size_t descriptors) {
    constexpr std::size_t kFree = 256;
    const auto charged = static_cast<std::int64_t>(descriptors > kFree ? descriptors : 0);
    ran_ = false;
    latest_ = now + kLongestGap;
    earliest_ = std::min(now + std::chrono::milliseconds(2) * charged, latest_);
  }

 private:
  bool ran_ = true;
  Nanos earliest_{};
  Nanos latest_{};
};

/// A task, with what either reader keeps of it from poll to poll.
struct TaskEntry : Task {
  bool current = false;      ///< The process's totals are whole in this poll.
  bool was_covered = false;  ///< It was covered in the last list, and is owed a last appearance.
  bool touched_gpu = false;  ///< A hook saw it open or call a GPU.
  ThreadTotals threads;
  ScanSchedule scans;

  void begin_pass() {
    if (std::exchange(current, false)) born = ran = false;
  }

  void note_run() {
    ++runs;
    ran = true;
    scans.note_run();
  }
};

/// One reader's processes. `Entry` is a TaskEntry, with whatever more that reader keeps.
template <typename Entry>
class TaskTable {
 public:
  std::unordered_map<ProcessKey, Entry, ProcessKey::Hash> entries;

  /// The process with this key, new if need be.
  Entry& at(ProcessKey key) {
    const auto [place, is_new] = entries.try_emplace(key);
    if (is_new) {
      place->second.key = key;
      place->second.born = last_pass_began_ && key.start >= *last_pass_began_;
    }
    return place->second;
  }

  /// Each entry must begin the pass too, before anything is noted of it.
  void begin_pass() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    last_pass_began_ =
        std::exchange(pass_began_, std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec));
    suspended_for_ = *pass_began_ - monotonic_now();
  }

  /// Ends a pass that listed every process but cannot see exits. One that has gone is listed once
  /// more, so that its cgroup is read for what ended it, and is then forgotten.
  void retire_missing() {
    std::erase_if(entries, [](const auto& pair) {
      return !pair.second.current && (pair.second.exited || !pair.second.was_covered);
    });
    for (auto& [key, entry] : entries) {
      if (!entry.current) entry.current = entry.exited = true;
    }
  }

  [[nodiscard]] Nanos suspended_for() const { return suspended_for_; }

  /// The processes that this pass has found.
  std::vector<Task*> current() {
    std::vector<Task*> tasks;
    tasks.reserve(entries.size());
    for (auto& [key, entry] : entries) {
      if (entry.current) tasks.push_back(&entry);
    }
    return tasks;
  }

  /// The tasks for this poll's TaskList, among the entries that the pass has `found`.
  static std::vector<const Task*> list(const std::vector<Task*>& found) {
    std::vector<const Task*> tasks;
    tasks.reserve(found.size());
    for (Task* task : found) {
      auto& entry = static_cast<Entry&>(*task);
      const bool wanted = entry.covered() || entry.watched() || entry.touched_gpu ||
                          entry.was_covered || entry.listed || entry.is_kin;
      if (!wanted || !entry.cgroups) continue;
      entry.was_covered = entry.covered() || entry.exited;
      tasks.push_back(&entry);
    }
    return tasks;
  }

 private:
  /// When this pass and the last one began, on the clock of process start times.
  std::optional<Nanos> pass_began_;
  std::optional<Nanos> last_pass_began_;
  Nanos suspended_for_{};
};

}  // namespace gputally
