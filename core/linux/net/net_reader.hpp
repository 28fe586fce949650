#pragma once

#include <unordered_map>

#include "core/linux/host/host.hpp"
#include "core/linux/host/proc_parsers.hpp"
#include "core/linux/tasks/rest_schedule.hpp"
#include "core/linux/tasks/task.hpp"

namespace gputally {

/// Groups that count toward the owner of a task. They do not name that owner yet.
using TaskGroups = std::unordered_multimap<const Task*, GroupSample>;

/// Reads the bytes of each network namespace but the host's, and each listener's accept queue.
class NetReader {
 public:
  static constexpr std::string_view kSource = "net";

  explicit NetReader(std::shared_ptr<const Host> host);

  Read<TaskGroups> read(const TaskList& tasks);

 private:
  struct Namespace {
    ProcessKey last_carrier;  ///< The process that its bytes were last shown under.
    const Task* carrier = nullptr;
    std::optional<NetworkBytes> bytes;
    RestSchedule schedule;
  };

  /// Says whether the file was malformed.
  bool read_bytes(Namespace& space, Nanos now) const;
  /// Gives the number of files that were malformed.
  std::int64_t add_namespaces(const TaskList& tasks, TaskGroups& groups);
  void add_listeners(const TaskList& tasks, TaskGroups& groups) const;

  std::shared_ptr<const Host> host_;
  std::uint64_t own_namespace_;
  std::uint64_t host_namespace_;
  std::unordered_map<std::uint64_t, Namespace> namespaces_;
};

}  // namespace gputally
