#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "core/linux/cgroup/cgroup_file_cache.hpp"
#include "core/linux/host/host.hpp"
#include "core/linux/tasks/task.hpp"

namespace gputally {

/// The figures of each set of cgroups. The groups do not name their owner yet. They belong to the
/// reader, and last until its next read.
using CgroupFigures = std::unordered_map<const Membership*, std::span<const GroupSample>>;

/// Reads CPU, throttling, memory, pressure and OOM kills of the tasks' cgroups, from v2 and from
/// the v1 controllers that a host keeps beside or instead of it.
class CgroupReader {
 public:
  static constexpr std::string_view kSource = "cgroup";

  explicit CgroupReader(std::shared_ptr<const Host> host);

  Read<CgroupFigures> read(const TaskList& tasks);

 private:
  using Pace = CgroupFileCache::Pace;
  using Stir = CgroupFileCache::Stir;

  /// One set of cgroups. Its figures are taken anew only when one of its files has changed.
  struct Set {
    std::shared_ptr<const Membership> cgroups;
    /// What its processes have done since the last poll. It is absent if it has none.
    std::optional<Stir> stir;
    bool has_holder = false;
    std::optional<bool> had_holder;  ///< It is absent until the set has been read.
    CgroupFileCache::Sources sources;
    std::vector<GroupSample> groups;
  };

  /// Gives the tasks' sets, and forgets all others.
  std::vector<Set*> gather_sets(const TaskList& tasks);
  const std::string& text(Set& set, const std::string& directory, std::string_view name, Pace pace);
  /// Counts a file that has text and lacks a number that it always has.
  std::optional<std::int64_t> expect(const std::string& file, std::optional<std::int64_t> number);

  void add_own(const CgroupMounts& mounts, Set& set);
  void add_freezer(const CgroupMounts& mounts, Set& set);
  void add_quotas(const CgroupMounts& mounts, Set& set);

  std::shared_ptr<const Host> host_;
  CgroupFileCache files_;
  std::unordered_map<const Membership*, Set> sets_;
  bool has_pressure_;
  std::int64_t malformed_ = 0;
};

}  // namespace gputally
