#pragma once

#include <string>
#include <unordered_map>

#include "core/linux/cgroup/cgroup_file_cache.hpp"
#include "core/linux/host/host.hpp"
#include "core/linux/tasks/task.hpp"

namespace gputally {

/// The figures of each set of cgroups. The groups do not name their owner yet.
using CgroupFigures = std::unordered_map<const Membership*, std::vector<GroupSample>>;

/// Reads CPU, throttling, memory, pressure and OOM kills of the tasks' cgroups, from v2 and from
/// the v1 controllers that a host keeps beside or instead of it.
class CgroupReader {
 public:
  static constexpr std::string_view kSource = "cgroup";

  explicit CgroupReader(std::shared_ptr<const Host> host);

  Read<CgroupFigures> read(const TaskList& tasks);

 private:
  using Groups = std::vector<GroupSample>;
  using Pace = CgroupFileCache::Pace;
  using Stir = CgroupFileCache::Stir;

  /// Counts a file that has text and lacks a number that it always has.
  std::optional<std::int64_t> expect(const std::string& file, std::optional<std::int64_t> number);

  void add_own(const CgroupMounts& mounts, const Membership& cgroups, Stir stir, Groups& groups);
  void add_freezer(const CgroupMounts& mounts, const Membership& cgroups, Groups& groups);
  void add_quotas(const CgroupMounts& mounts, const Membership& cgroups, Stir stir, Groups& groups);

  std::shared_ptr<const Host> host_;
  CgroupFileCache files_;
  bool has_pressure_;
  std::int64_t malformed_ = 0;
};

}  // namespace gputally
