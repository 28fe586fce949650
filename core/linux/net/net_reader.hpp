#pragma once

#include <map>

#include "core/linux/host/host.hpp"
#include "core/linux/tasks/task.hpp"

namespace gputally {

/// Groups that count toward the owner of a task. They do not name that owner yet.
using TaskGroups = std::multimap<const Task*, GroupSample>;

/// Reads the bytes of each network namespace but the host's, and each listener's accept queue.
class NetReader {
 public:
  static constexpr std::string_view kSource = "net";

  explicit NetReader(std::shared_ptr<const Host> host);

  Read<TaskGroups> read(const TaskList& tasks);

 private:
  /// Gives the number of files that were malformed.
  std::int64_t add_namespaces(const TaskList& tasks, TaskGroups& groups);
  void add_listeners(const TaskList& tasks, TaskGroups& groups) const;

  std::shared_ptr<const Host> host_;
  std::uint64_t own_namespace_;
  std::uint64_t host_namespace_;
  /// The process that each namespace's bytes were last shown under.
  std::map<std::uint64_t, ProcessKey> carriers_;
};

}  // namespace gputally
