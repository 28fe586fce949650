#pragma once

#include <map>
#include <unordered_map>

#include "core/linux/naming/detail_reader.hpp"
#include "core/linux/naming/name_cache.hpp"
#include "core/linux/tasks/task.hpp"
#include "core/support/shared_values.hpp"

namespace gputally {

struct NamedTask {
  const Task* task;
  /// It is never null, always has an owner, and lasts until the reader's next read.
  const std::shared_ptr<const Identity>& identity;
  bool has_strayed = false;  ///< The task has left its owner's cgroup.
};

/// Names each task and its owner. A name that is slow to come is made up for by a number or an id.
class IdentityReader {
 public:
  static constexpr std::string_view kSource = "identity";

  IdentityReader(const std::shared_ptr<const Host>& host, Frameworks frameworks, Nanos deadline);

  Read<std::vector<NamedTask>> read(const TaskList& tasks);

 private:
  /// What a process's files say of it.
  struct Findings {
    std::string exe;
    std::string cwd;
    std::string framework;
    int framework_rank = 0;
    std::optional<bool> has_peers;  ///< It is read only of a holder that has sockets.

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 in each comparison for one.
    auto operator<=>(const Findings&) const = default;
  };
  /// What has been read of one program image of a process.
  struct Details {
    std::uint64_t image = 0;
    std::optional<std::uint64_t> code_size;
    Nanos next_maps{};  ///< A `maps` that was too large is left alone until then.
    std::uint64_t runs = 0;
    std::shared_ptr<const Findings> findings;  ///< It is null until the first answer.
    /// A process that runs may change its title or directory, and is read again ever less often.
    BackOff reread{std::chrono::seconds(1), std::chrono::minutes(5), kRereadGrowth};
  };
  /// The holder that a descendant is named after.
  struct Borrowed {
    std::string program;
    std::optional<std::uint32_t> uid;
    bool is_fork = false;

    bool operator==(const Borrowed&) const = default;
  };
  struct Known {
    const Task* task = nullptr;  ///< It is good only in the poll with the number `poll`.
    std::uint32_t poll = 0;
    bool asked = false;
    bool was_holder = false;
    /// `identity` is out of date if this is set, or if `uid` or `cgroups` are no longer the task's.
    bool stale = true;
    std::optional<std::uint32_t> uid;
    std::shared_ptr<const Membership> cgroups;
    std::shared_ptr<const Identity> identity;
    std::shared_ptr<const Membership> home;  ///< The cgroups that name its owner.
    std::unique_ptr<Borrowed> borrowed;
    std::optional<std::uint64_t> named_image;
    Details details;
    std::string program;
  };
  static constexpr int kRereadGrowth = 8;

  void ask_if_due(Known& known, Nanos now);
  static const Findings& findings_of(const Known& known);
  void adopt(DetailReader::Answer& answer, Known& known, Nanos now);
  /// Gives the number of files that were too large.
  std::int64_t collect_details(Nanos now);
  static void choose_program(Known& known);
  void follow_ancestor(Known& known);
  void want_names(const Known& known, CgroupOrigin origin);
  void label_all(const std::vector<Known*>& listed, CgroupOrigin origin, Nanos now);
  void label(Known& known, CgroupOrigin origin);

  bool may_read_all_;
  Nanos deadline_;
  DetailReader details_;
  NameCache names_;
  std::unordered_map<ProcessKey, Known, ProcessKey::Hash> known_;
  std::uint32_t poll_ = 0;
  /// The processes of one owner share one Owner, and those that have the same names one Identity.
  SharedValues<Identity> identities_;
  SharedValues<Findings> findings_;
  std::map<std::string, std::shared_ptr<const Owner>> owners_;
  Nanos next_clean_up_{};
  std::int64_t cut_paths_ = 0;  ///< Processes newly found in cgroups that are too deep.
  bool denied_ = false;
};

}  // namespace gputally
