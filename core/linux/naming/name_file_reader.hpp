#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/identity/owner.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// One round of looking up names in the files that runtimes and schedulers keep. Files that many
/// owners share are read once. Any call may block, on a home directory or a directory service.
class NameFileReader {
 public:
  /// `own_root`: `root` is this process's own, so its name service knows the users too.
  NameFileReader(const Directory& root, bool own_root) : root_(root), own_root_(own_root) {}

  /// `directory` is the owner's cgroup, below the root.
  OwnerNames owner(const CgroupPath& path, const std::string& directory);
  /// Empty if the user has no name.
  std::string user(std::uint32_t uid) { return passwd_entry(uid).name; }

  /// Files that were there and could not be understood.
  [[nodiscard]] std::int64_t malformed() const { return malformed_; }
  /// Whether some file was refused, for lack of privileges, since the last call.
  bool take_denied() { return std::exchange(denied_, false); }

 private:
  struct PasswdEntry {
    std::string name;
    std::string home;
  };

  PasswdEntry passwd_entry(std::uint32_t uid);
  const std::vector<std::string>& listing(const std::string& path);
  /// Reads a file below the root, unless this round has found it missing.
  Result<std::string> read(const std::string& path, std::size_t limit = kSmallFile);
  /// Empty if the file is missing or refused.
  std::string text_of(Result<std::string> file);

  std::vector<std::string> docker_folders();
  void from_kubelet_logs(const CgroupPath& path, OwnerNames& names);
  void from_runtime_files(const CgroupPath& path, OwnerNames& names);
  void from_user_files(const CgroupPath& path, OwnerNames& names);
  std::string slurm_job_number(const std::string& directory);

  const Directory& root_;
  bool own_root_;
  std::optional<std::string> passwd_;
  std::map<std::string, std::vector<std::string>> listings_;
  std::set<std::string> missing_;
  std::int64_t malformed_ = 0;
  bool denied_ = false;
};

}  // namespace gputally
