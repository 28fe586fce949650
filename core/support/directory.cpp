#include "core/support/directory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <array>
#include <climits>
#include <memory>

#include "core/support/kept_file.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr int kReadFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

Descriptor open_resolving(const Descriptor& directory, const std::string& path, int flags,
                          std::uint64_t resolve) {
  open_how how{.flags = static_cast<std::uint64_t>(flags), .resolve = resolve};
  // The kernel gives up on a `..` if anything on the host was renamed or mounted meanwhile.
  constexpr int kAttempts = 16;
  long fd = -1;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    fd = ::syscall(SYS_openat2, directory.get(), path.c_str(), &how, sizeof how);
    if (fd >= 0 || errno != EAGAIN) break;
  }
  return Descriptor(static_cast<int>(fd));
}

bool is_on(const Descriptor& file, long file_system) {
  struct statfs found {};
  return ::fstatfs(file.get(), &found) == 0 && found.f_type == file_system;
}

Result<FileStatus> status_at(const Descriptor& directory, const char* path, int flags) {
  struct statx found {};
  if (::statx(directory.get(), path, flags | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
              STATX_TYPE | STATX_INO | STATX_SIZE, &found) != 0) {
    return Errno{errno};
  }
  FileStatus status{.major = found.stx_rdev_major,
                    .minor = found.stx_rdev_minor,
                    .inode = found.stx_ino,
                    .size = found.stx_size};
  if (S_ISCHR(found.stx_mode)) status.type = FileStatus::Type::CharacterDevice;
  if (S_ISSOCK(found.stx_mode)) status.type = FileStatus::Type::Socket;
  return status;
}

Result<std::string> read_all(const Descriptor& file, std::size_t limit, bool short_read_is_end) {
  std::string text;
  std::array<char, 8192> chunk;
  while (true) {
    const ssize_t got = ::read(file.get(), chunk.data(), chunk.size());
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return Errno{errno};
    const auto size = static_cast<std::size_t>(got);
    if (text.size() + size > limit) return Errno{EFBIG};
    text.append(chunk.data(), size);
    if (size == 0 || (short_read_is_end && size < chunk.size())) return text;
  }
}

}  // namespace

Result<std::string> read_whole(const Descriptor& file, std::size_t limit) {
  return read_all(file, limit, false);
}

Result<Directory> Directory::open(const std::string& path) {
  Descriptor fd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return Errno{errno};
  Directory directory(std::move(fd));
  if (path == kMountedHostRoot) {
    const auto plainly = [&](const char* name) {
      return open_resolving(directory.fd_, name, O_PATH | O_CLOEXEC, RESOLVE_NO_SYMLINKS);
    };
    directory.confined_ = static_cast<bool>(plainly("."));
    directory.has_procfs_ = is_on(plainly("proc"), PROC_SUPER_MAGIC);
  }
  return directory;
}

bool Directory::confines(const std::string& path) const {
  return confined_ && !(has_procfs_ && path.starts_with("proc/") && !contains(path, ".."));
}

Result<Descriptor> Directory::open_at(const std::string& path, int flags) const {
  flags |= O_CLOEXEC;
  if (confines(path)) {
    Descriptor fd = open_resolving(fd_, path, flags, RESOLVE_IN_ROOT);
    if (fd) return fd;
    return Errno{errno};
  }
  Descriptor fd(::openat(fd_.get(), path.c_str(), flags));
  if (fd) return fd;
  const Errno error{errno};
  // Sites move /var/lib/docker and the like with absolute links. Below a host root those point
  // into the host's tree and not into ours.
  if (error.code == ENOENT && path.starts_with("var/")) {
    fd = open_resolving(fd_, path, flags, RESOLVE_IN_ROOT);
    if (fd) return fd;
  }
  return error;
}

Result<Directory> Directory::below(const std::string& path) const {
  auto fd = open_at(path, O_PATH | O_DIRECTORY);
  if (!fd) return fd.error();
  Directory directory(std::move(*fd));
  // The links in /proc and /sys are the kernel's own, and may lead to a folder beside this one.
  directory.confined_ = confined_ && !directory.is_procfs() && !is_on(directory.fd_, SYSFS_MAGIC);
  return directory;
}

bool Directory::make_lasting() {
  Descriptor copy = copy_to_keep(fd_);
  if (!copy) return false;
  fd_ = std::move(copy);
  return true;
}

Result<Descriptor> Directory::open_file(const std::string& path) const {
  return open_at(path, kReadFlags);
}

Result<std::string> Directory::read(const std::string& path, std::size_t limit) const {
  const auto file = open_file(path);
  return file ? read_all(*file, limit, false) : file.error();
}

Result<std::string> Directory::read_without_links(const std::string& path,
                                                  std::size_t limit) const {
  const Descriptor file = open_resolving(fd_, path, kReadFlags,
                                         RESOLVE_NO_SYMLINKS | (confined_ ? RESOLVE_IN_ROOT : 0));
  return file ? read_all(file, limit, false) : Errno{errno};
}

Result<std::string> Directory::read_record(const std::string& path) const {
  const auto file = open_file(path);
  return file ? read_all(*file, kSmallFile, true) : file.error();
}

Result<std::int64_t> Directory::read_number(const std::string& path) const {
  const auto text = read_record(path);
  if (!text) return text.error();
  if (const auto number = parse_number<std::int64_t>(*text)) return *number;
  return Errno{EBADMSG};
}

Result<std::string> Directory::read_link(const std::string& path) const {
  std::array<char, PATH_MAX> target;
  ssize_t size = 0;
  if (confines(path)) {
    const auto link = open_at(path, O_PATH | O_NOFOLLOW);
    if (!link) return link.error();
    size = ::readlinkat(link->get(), "", target.data(), target.size());
    if (size < 0) return Errno{EINVAL};  // It is there, and is no link.
  } else {
    size = ::readlinkat(fd_.get(), path.c_str(), target.data(), target.size());
  }
  if (size < 0) return Errno{errno};
  return std::string(target.data(), static_cast<std::size_t>(size));
}

Result<std::vector<std::string>> Directory::list(const std::string& path, Entries wanted) const {
  const auto fd = open_at(path, O_RDONLY | O_DIRECTORY);
  if (!fd) return fd.error();
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 32768> buffer;
  while (true) {
    // glibc has no wrapper for this before 2.30.
    const ssize_t size = ::syscall(SYS_getdents64, fd->get(), buffer.data(), buffer.size());
    if (size < 0) return Errno{errno};
    if (size == 0) return names;
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      const std::string_view name = entry->d_name;
      const bool fits = wanted == Entries::All || entry->d_type == DT_DIR;
      if (fits && name != "." && name != "..") names.emplace_back(name);
      offset += entry->d_reclen;
    }
  }
}

Result<std::vector<std::uint32_t>> Directory::list_numbers(const std::string& path) const {
  const auto names = list(path);
  if (!names) return names.error();
  std::vector<std::uint32_t> numbers;
  for (const std::string& name : *names) {
    if (const auto number = parse_number<std::uint32_t>(name)) numbers.push_back(*number);
  }
  return numbers;
}

Result<FileStatus> Directory::status(const std::string& path) const {
  if (!confines(path)) return status_at(fd_, path.c_str(), 0);
  const auto file = open_at(path, O_PATH);
  return file ? status_at(*file, "", AT_EMPTY_PATH) : file.error();
}

bool Directory::exists_for_caller(const std::string& path) const {
  return ::faccessat(fd_.get(), path.c_str(), F_OK, 0) == 0;
}

bool Directory::is_procfs() const {
  return is_on(fd_, PROC_SUPER_MAGIC);
}

}  // namespace gputally
