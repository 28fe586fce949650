#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/identity/owner.hpp"
#include "core/linux/host/host.hpp"
#include "core/linux/host/membership.hpp"
#include "core/model/sampler.hpp"
#include "core/support/back_off.hpp"
#include "core/support/reading_time.hpp"

namespace gputally {

/// The names of users, containers and jobs, looked up on a worker and remembered. A miss is tried
/// again, ever less often, because a name may appear after its process does.
///
/// A user decides how slow their own files are to read. So the names of each user's rootless
/// containers have a worker and a reading time of their own.
class NameCache {
 public:
  NameCache(std::shared_ptr<const Host> host, Nanos deadline)
      : host_(std::move(host)), deadline_(deadline) {}

  /// These give what is known now, and mark the name as wanted.
  const OwnerNames& owner(const Membership& cgroups, CgroupOrigin origin);
  std::string user(std::uint32_t uid);

  /// Looks up the wanted names that are due, and says whether any name changed.
  bool refresh(Nanos now);
  /// Forgets the names that have not been asked for since the last call.
  void forget_unwanted();

  [[nodiscard]] Health health() const;
  /// The number of malformed files met since the last call.
  std::int64_t take_malformed();

 private:
  struct Entry {
    CgroupPath path;
    std::string directory;
    std::optional<std::uint32_t> uid;
    OwnerNames names;
    std::string user;
    bool wanted = true;
    bool denied = false;
    BackOff retry{std::chrono::milliseconds(500), std::chrono::minutes(1)};

    [[nodiscard]] bool complete() const { return uid ? !user.empty() : !lacks_names(path, names); }
  };
  struct Batch {
    std::map<std::string, Entry> entries;
    std::int64_t malformed = 0;
    Nanos cost{};
  };
  struct Lane {
    DeadlineWorker<Batch> worker;
    ReadingTime time;
  };
  /// The user whose files hold a name. It is absent for the host's.
  using Maker = std::optional<std::uint32_t>;

  /// Leaves out the entries that it has no time for.
  static Batch look_up(const Host& host, Batch batch, Nanos cpu_time);
  /// Says whether any name changed.
  bool adopt(const Batch& batch, Nanos now);

  std::shared_ptr<const Host> host_;
  Nanos deadline_;
  std::map<std::string, Entry> entries_;
  std::int64_t malformed_ = 0;
  Health worker_health_;
  std::map<Maker, Lane> lanes_;
};

}  // namespace gputally
