#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/identity/owner.hpp"
#include "core/linux/host.hpp"
#include "core/support/worker.hpp"

namespace gputally {

/// The names of users, containers and jobs, looked up on a worker and remembered. A miss is tried
/// again, ever less often, because a name may appear after its process does.
class NameCache {
 public:
  explicit NameCache(const Host& host);

  /// What is known now. Asking marks the name as wanted.
  const OwnerNames& owner(const Membership& cgroups);
  std::string user(std::uint32_t uid);

  /// Looks up the wanted names that are due, and says whether any name changed.
  bool refresh(Nanos now);
  /// Forgets the names that have not been asked for since the last call.
  void forget_unwanted();

  [[nodiscard]] Health health() const;
  /// Malformed files met since the last call.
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
    Nanos next_try{};
    Nanos back_off{};

    [[nodiscard]] bool complete() const { return uid ? !user.empty() : !lacks_names(path, names); }
  };
  struct Batch {
    std::map<std::string, Entry> entries;
    std::int64_t malformed = 0;
  };

  bool adopt_batch();

  const Host& host_;
  std::map<std::string, Entry> entries_;
  std::shared_ptr<Batch> batch_;
  std::int64_t malformed_ = 0;
  Worker worker_;
};

}  // namespace gputally
