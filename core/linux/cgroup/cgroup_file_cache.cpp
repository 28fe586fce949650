#include "core/linux/cgroup/cgroup_file_cache.hpp"

#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/vfs.h>

#include <array>

#include "core/support/kept_file.hpp"

namespace gputally {
namespace {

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

void CgroupFileCache::open_and_read(File& file) {
  file.fd = {};
  file.text.clear();
  const auto opened = root_.open_file(*file.path);
  denied_ = denied_ || opened.error().denied();
  file.is_live = opened && read_from_start(*opened, file.text) && is_cgroup_file(*opened);
  if (file.is_live && files_.size() <= kMostKeptFiles) file.fd = copy_to_keep(*opened);
  epoll_event event{.events = EPOLLPRI | EPOLLET, .data = {.fd = file.fd.get()}};
  file.gives_notice = file.pace == Pace::Notice && file.fd &&
                      ::epoll_ctl(notices_.get(), EPOLL_CTL_ADD, file.fd.get(), &event) == 0;
}

bool CgroupFileCache::is_due(const File& file, Stir stir) const {
  // The period less a poll's jitter, so that polls two seconds apart each read it.
  constexpr std::chrono::milliseconds kPressurePeriod{1900};
  if (file.pace == Pace::Nothing || !file.is_live) return true;
  if (file.pace == Pace::Pressure) return file.schedule.is_due(now_, kPressurePeriod);
  if (!file.gives_notice) return file.schedule.is_due(now_);
  // The notice of a kill may come after the cgroup's last poll, and its removal gives none.
  return stir == Stir::CameOrWent || noticed_.contains(file.fd.get()) ||
         file.schedule.is_due(now_, RestSchedule::kLongestRest);
}

void CgroupFileCache::update(File& file, Stir stir) {
  if (stir != Stir::Slept) file.schedule.stir(now_);
  if (std::exchange(file.current, true) || !is_due(file, stir)) return;
  last_text_ = file.text;
  // The read fails once the cgroup is removed, though another may have its name by now.
  if (!file.fd || !read_from_start(file.fd, file.text)) open_and_read(file);
  file.schedule.note_read(now_);
  if (file.text == last_text_) return;
  ++file.version;
  // The longer averages of pressure go on falling for most of an hour.
  const std::size_t compared =
      file.pace == Pace::Pressure ? file.text.find(" avg60") : std::string::npos;
  if (!last_text_.empty() && file.text.compare(0, compared, last_text_, 0, compared) != 0) {
    file.schedule.stir(now_);
  }
}

const std::string& CgroupFileCache::text(const std::string& directory, std::string_view name,
                                         Pace pace, Stir stir, Sources& sources) {
  auto& [path, file] = *files_.try_emplace(join_path(directory, name)).first;
  file.path = &path;
  file.pace = pace;
  update(file, stir);
  sources.emplace_back(&file, file.version);
  return file.text;
}

bool CgroupFileCache::has_changed(const Sources& sources, Stir stir) {
  bool has_changed = false;
  for (const auto& [file, version] : sources) {
    update(*file, stir);
    has_changed = has_changed || file->version != version;
  }
  return has_changed;
}

bool CgroupFileCache::finish() {
  for (auto place = files_.begin(); place != files_.end();) {
    place = std::exchange(place->second.current, false) ? std::next(place) : files_.erase(place);
  }
  return std::exchange(denied_, false);
}

}  // namespace gputally
