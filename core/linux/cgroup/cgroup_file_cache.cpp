#include "core/linux/cgroup/cgroup_file_cache.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/select.h>
#include <sys/vfs.h>

#include <array>

namespace gputally {
namespace {

/// The kernel keeps a page for each open file.
constexpr std::size_t kMostOpen = 8192;

/// A cgroup file is made in one piece, and in less than a page.
bool read_from_start(const Descriptor& fd, std::string& text) {
  std::array<char, 4096> buffer;
  const ssize_t size = ::pread(fd.get(), buffer.data(), buffer.size(), 0);
  text.assign(buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  return size >= 0;
}

/// Any other file may be replaced, and its old descriptor would never tell.
bool is_live(const Descriptor& fd) {
  struct statfs found {};
  ::fstatfs(fd.get(), &found);
  return found.f_type == CGROUP_SUPER_MAGIC || found.f_type == CGROUP2_SUPER_MAGIC;
}

}  // namespace

void CgroupFileCache::open_and_read(const std::string& path, File& file) {
  file.fd = {};
  file.text.clear();
  const auto opened = root_.open_file(path);
  denied_ = denied_ || opened.error().denied();
  if (opened && read_from_start(*opened, file.text) && files_.size() <= kMostOpen &&
      is_live(*opened)) {
    file.fd = Descriptor(::fcntl(opened->get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
  }
}

const std::string& CgroupFileCache::text(const std::string& directory, std::string_view name) {
  File& file = files_[path_.assign(directory).append("/").append(name)];
  if (std::exchange(file.current, true)) return file.text;
  // The read fails once the cgroup is removed, though another may have its name by now.
  if (!file.fd || !read_from_start(file.fd, file.text)) open_and_read(path_, file);
  return file.text;
}

bool CgroupFileCache::finish() {
  for (auto place = files_.begin(); place != files_.end();) {
    place = std::exchange(place->second.current, false) ? std::next(place) : files_.erase(place);
  }
  return std::exchange(denied_, false);
}

}  // namespace gputally
