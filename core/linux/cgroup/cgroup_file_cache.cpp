#include "core/linux/cgroup/cgroup_file_cache.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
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

bool is_cgroup_file(const Descriptor& fd) {
  struct statfs found {};
  ::fstatfs(fd.get(), &found);
  return found.f_type == CGROUP_SUPER_MAGIC || found.f_type == CGROUP2_SUPER_MAGIC;
}

}  // namespace

CgroupFileCache::CgroupFileCache(const Directory& root)
    : root_(root), notices_(::epoll_create1(EPOLL_CLOEXEC)) {}

void CgroupFileCache::begin(Nanos now) {
  now_ = now;
  noticed_.clear();
  std::array<epoll_event, 64> events;
  for (int count = events.size(); count == std::ssize(events);) {
    count = ::epoll_wait(notices_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i)
      noticed_.insert(int{events.at(static_cast<std::size_t>(i)).data.fd});
  }
}

void CgroupFileCache::open_and_read(File& file, Pace pace) {
  file.fd = {};
  file.text.clear();
  const auto opened = root_.open_file(path_);
  denied_ = denied_ || opened.error().denied();
  file.is_live = opened && read_from_start(*opened, file.text) && is_cgroup_file(*opened);
  if (file.is_live && files_.size() <= kMostOpen) {
    file.fd = Descriptor(::fcntl(opened->get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
  }
  epoll_event event{.events = EPOLLPRI | EPOLLET, .data = {.fd = file.fd.get()}};
  file.gives_notice = pace == Pace::Notice && file.fd &&
                      ::epoll_ctl(notices_.get(), EPOLL_CTL_ADD, file.fd.get(), &event) == 0;
}

bool CgroupFileCache::is_due(const File& file, Pace pace, Stir stir) const {
  // The period less a poll's jitter, so that polls two seconds apart each read it.
  constexpr std::chrono::milliseconds kPressurePeriod{1900};
  if (pace == Pace::Nothing || !file.is_live) return true;
  if (pace == Pace::Pressure) return file.schedule.is_due(now_, kPressurePeriod);
  if (!file.gives_notice) return file.schedule.is_due(now_);
  // The notice of a kill may come after the cgroup's last poll, and its removal gives none.
  return stir == Stir::CameOrWent || noticed_.contains(file.fd.get()) ||
         file.schedule.is_due(now_, RestSchedule::kLongestRest);
}

const std::string& CgroupFileCache::text(const std::string& directory, std::string_view name,
                                         Pace pace, Stir stir) {
  File& file = files_[path_.assign(directory).append("/").append(name)];
  if (stir != Stir::Slept) file.schedule.stir(now_);
  if (std::exchange(file.current, true) || !is_due(file, pace, stir)) return file.text;
  last_text_ = file.text;
  // The read fails once the cgroup is removed, though another may have its name by now.
  if (!file.fd || !read_from_start(file.fd, file.text)) open_and_read(file, pace);
  file.schedule.note_read(now_);
  // The longer averages of pressure go on falling for most of an hour.
  const std::size_t compared =
      pace == Pace::Pressure ? file.text.find(" avg60") : std::string::npos;
  if (!last_text_.empty() && file.text.compare(0, compared, last_text_, 0, compared) != 0) {
    file.schedule.stir(now_);
  }
  return file.text;
}

bool CgroupFileCache::finish() {
  for (auto place = files_.begin(); place != files_.end();) {
    place = std::exchange(place->second.current, false) ? std::next(place) : files_.erase(place);
  }
  return std::exchange(denied_, false);
}

}  // namespace gputally
