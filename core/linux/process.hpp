#pragma once

#include <compare>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/identity/frameworks.hpp"
#include "core/linux/membership.hpp"
#include "core/linux/thread_totals.hpp"

namespace gputally {

struct DeviceNumber {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;

  bool operator==(const DeviceNumber&) const = default;
};

struct GpuFile {
  std::uint32_t fd = 0;
  DeviceNumber device;
};

struct Listener {
  std::uint32_t fd = 0;
  std::uint64_t inode = 0;
  std::int64_t queue = 0;
  std::optional<std::int64_t> limit;
};

/// When to look at all of a process's descriptors, where no hook tells of a change.
class ScanSchedule {
 public:
  /// Whatever the signs, no look is put off for longer: a descriptor can arrive unannounced.
  static constexpr std::chrono::seconds kLongestGap{20};

  void note_run() { ran_ = true; }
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

/// What the Linux sources know of one process, from poll to poll.
struct Process {
  ProcessKey key;

  // From whichever source reads tasks: eBPF, or else /proc.
  bool current = false;  ///< Its totals are whole in this poll.
  bool exited = false;
  bool born = false;
  bool ran = false;          ///< Since its details were last read.
  bool touched_gpu = false;  ///< A hook saw it open or call one.
  bool listed = false;       ///< A driver names it.
  bool files_hidden = false;
  std::string comm;
  std::optional<std::uint32_t> uid;
  std::uint64_t image = 0;      ///< Changes with an exec.
  std::uint64_t code_size = 0;  ///< Changes when a library is loaded.
  std::uint64_t network_namespace = 0;
  std::shared_ptr<const Membership> cgroups;
  ThreadTotals threads;
  Readings readings;
  HookCounts hooks;
  std::optional<Nanos> last_ioctl;
  ScanSchedule scans;
  std::vector<GpuFile> gpu_files;
  std::vector<Listener> listeners;
  /// Without eBPF: the sorted inodes of all its sockets, among which the listeners are.
  std::optional<std::vector<std::uint64_t>> sockets;

  // Kept by the eBPF source.
  struct Traced {
    std::uint32_t host_pid = 0;
    std::uint64_t cgroup_key = 0;
    bool has_cgroups = false;  ///< `cgroups` is what that key stands for.
    std::uint32_t file_slots = 0;
    std::int64_t inflight = 0;
    Nanos reported{};
    Nanos passed{-1};  ///< When the iterator last listed it.
    std::optional<std::int64_t> scanned_events;
    std::vector<std::uint32_t> probes;
  } traced;

  // Kept by the identity source.
  struct Naming {
    std::shared_ptr<const Identity> identity;
    bool stale = true;
    bool published = false;
    bool asked = false;
    std::string exe;
    std::string cwd;
    Framework framework;
    std::optional<std::uint64_t> image;
    std::optional<std::uint64_t> code_size;
    Nanos last_read{};
    Nanos back_off{};
  } naming;

  /// Kept by the holders source: the GPUs on which the driver last listed it.
  std::set<std::string> contexts;

  [[nodiscard]] bool holds_gpu() const { return !exited && (listed || !gpu_files.empty()); }
  [[nodiscard]] bool watched() const { return cgroups && cgroups->watched; }
  [[nodiscard]] bool covered() const { return !exited && (holds_gpu() || watched()); }

  /// Sets something that the labels are made from.
  template <typename Field, typename Value>
  void describe(Field& field, const Value& value) {
    if (field == value) return;
    field = value;
    naming.stale = true;
  }
};

}  // namespace gputally
