#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/store/state_folder.hpp"
#include "core/support/boot_id.hpp"
#include "core/support/directory.hpp"

namespace gputally::store {
namespace {

constexpr mode_t kFolderMode = 0755;
constexpr mode_t kFileMode = 0644;
constexpr std::size_t kMostFolders = 64;

[[noreturn]] void fail(const std::string& path, int code = errno) {
  throw std::system_error(code, std::generic_category(), path);
}

std::vector<std::string> names_in(const std::string& state_dir) {
  const auto directory = Directory::open(state_dir);
  auto names = directory ? directory->list(".") : directory.error();
  if (!names) fail(state_dir, names.error().code);
  std::ranges::sort(*names);
  return std::move(*names);
}

/// It is absent unless one of `owners` alone can write it.
std::optional<Folder> open_folder(const std::string& path, const std::set<uid_t>& owners) {
  const auto fd = std::make_shared<Descriptor>(
      ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!*fd || ::fstat(fd->get(), &status) != 0 || !owners.contains(status.st_uid) ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }
  return Folder{path, "/proc/self/fd/" + std::to_string(fd->get()), {fd}};
}

/// Says whether the folder was free. Nobody else can open its lock file, and so hold the lock.
bool lock(Folder& folder) {
  const auto fd = std::make_shared<Descriptor>(::open((folder.path / "lock").c_str(),
                                                      O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                                                      S_IRUSR | S_IWUSR));
  if (!*fd) fail(folder.name);
  folder.handles.push_back(fd);
  return ::flock(fd->get(), LOCK_EX | LOCK_NB) == 0;
}

int descriptor_of(const Folder& folder) {
  return static_cast<const Descriptor*>(folder.handles.front().get())->get();
}

/// Fills in `status` too. It gives no file for one to read that is not there.
Descriptor open_regular(const Folder& folder, const char* name, int flags, struct stat& status) {
  Descriptor fd(::openat(descriptor_of(folder), name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                         kFileMode));
  if (!fd && errno == ENOENT && flags == O_RDONLY) return {};
  if (const int code = errno; !fd) fail(folder.name + '/' + name, code);
  if (::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(folder.name + '/' + name, EINVAL);
  }
  // An agent's umask must not hide the account from those who may enter the state folder.
  if (flags != O_RDONLY && (status.st_mode & ACCESSPERMS) != kFileMode) {
    ::fchmod(fd.get(), kFileMode);
  }
  return fd;
}

/// A descriptor for writing whichever file has the name now, which is mostly one of the two that
/// are kept open. Fills in `status` too.
int find_or_open(const Folder& folder, const char* name, KeptFiles& kept, struct stat& status) {
  const bool is_there = ::fstatat(descriptor_of(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0;
  auto found = is_there ? kept.find({status.st_dev, status.st_ino}) : kept.end();
  if (found == kept.end()) {
    if (kept.size() > 1) kept.clear();
    auto fd = std::make_shared<Descriptor>(open_regular(folder, name, O_WRONLY | O_CREAT, status));
    found = kept.insert_or_assign({status.st_dev, status.st_ino}, std::move(fd)).first;
  }
  return static_cast<const Descriptor*>(found->second.get())->get();
}

}  // namespace

std::string default_state_dir() {
  constexpr const char* kPath = "/var/lib/gputally";
  return ::access(kPath, F_OK) == 0 ? kPath : "";
}

Folder claim_folder(const std::string& state_dir, const std::string& agent) {
  const uid_t user = ::geteuid();
  const std::string prefix = agent + '-' + std::to_string(user) + '-';
  for (const std::string& name : names_in(state_dir)) {
    if (!name.starts_with(prefix)) continue;
    auto folder = open_folder(join_path(state_dir, name), {user});
    if (folder && lock(*folder)) return std::move(*folder);
  }
  // The name ends at random, so that no other user can take it first.
  std::string path = state_dir + '/' + prefix + "XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) fail(state_dir);
  auto folder = open_folder(path, {user});
  if (!folder || !lock(*folder) || ::chmod(folder->path.c_str(), kFolderMode) != 0)
    fail(path, EBUSY);
  return std::move(*folder);
}

std::vector<Folder> believed_folders(const std::string& state_dir) {
  std::set<uid_t> believed{0, ::geteuid()};
  for (const char* agent : {"telegraf", "netdata", "collectd"}) {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 16384> buffer{};
    ::getpwnam_r(agent, &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr) believed.insert(found->pw_uid);
  }
  std::vector<Folder> folders;
  for (const std::string& name : names_in(state_dir)) {
    auto folder = open_folder(join_path(state_dir, name), believed);
    if (folder && folders.size() < kMostFolders) folders.push_back(std::move(*folder));
  }
  return folders;
}

File open_in(const Folder& folder, const std::string& name, Access access) {
  const int flags = access == Access::Read ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
  struct stat status {};
  Descriptor fd = open_regular(folder, name.c_str(), flags, status);
  if (!fd) return nullptr;
  File file(::fdopen(fd.get(), access == Access::Read ? "r" : "w"));
  if (!file) fail(folder.name + '/' + name);
  fd.release();
  return file;
}

// The two files trade names, and so are used in turn. A new file each time would cost four times
// the CPU, and ext4 would write each one to the disk at once.
void replace_in(const Folder& folder, const char* name, const char* spare, std::string_view text,
                KeptFiles& kept) {
  struct stat status {};
  const int fd = find_or_open(folder, spare, kept, status);
  const auto fail_to_write = [&] {
    const int code = errno;
    kept.clear();  // The fault may be the descriptor's.
    fail(folder.name + '/' + spare, code);
  };
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = ::pwrite(fd, rest.data(), rest.size(), rest.data() - text.data());
    if (written < 0) fail_to_write();
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  if (status.st_size > std::ssize(text) && ::ftruncate(fd, std::ssize(text)) != 0) fail_to_write();
  const int at = descriptor_of(folder);
  if (::renameat2(at, spare, at, name, RENAME_EXCHANGE) == 0) return;
  // There is nothing to trade with at first. NFS cannot trade names, and sends a file as it closes.
  kept.clear();
  if (::renameat(at, spare, at, name) != 0) fail(folder.name + '/' + name);
}

std::string boot_id() {
  const auto root = Directory::open("/");
  return root ? boot_id_of(*root) : "";
}

}  // namespace gputally::store
