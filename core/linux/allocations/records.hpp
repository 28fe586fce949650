#pragma once

#include <string>
#include <vector>

#include "core/model/health.hpp"
#include "core/model/snapshot.hpp"

namespace gputally {

/// An allocation whose GPUs still have the names that its scheduler gives them.
struct AllocationRecord {
  std::shared_ptr<const Owner> owner;
  std::vector<std::string> device_ids;
  std::optional<Nanos> from;
  std::optional<Nanos> until;
};

/// What the schedulers' files say in one poll.
struct AllocationRecords {
  /// Notes a file that could not be used.
  void note_error(const std::string& path, const std::string& problem, Status status) {
    has_scheduler = true;
    ++unusable;
    const Cause cause = status == Status::Denied ? Cause::MissingCapability : Cause::BadFile;
    if (health.status == Status::Ok) health = {status, cause, '/' + path + ": " + problem};
  }

  std::vector<AllocationRecord> records;
  bool has_scheduler = false;
  std::int64_t unusable = 0;
  Health health;
};

}  // namespace gputally
