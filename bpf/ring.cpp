#include "bpf/ring.hpp"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <mutex>

#include "core/support/descriptor.hpp"

namespace gputally::bpf {
namespace {

/// Room for some 50,000 exits between two samples.
constexpr std::size_t kLargestBacklog = std::size_t{32} << 20U;
constexpr std::size_t kChunk = std::size_t{256} << 10U;

}  // namespace

struct Ring::Shared {
  std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring{nullptr, ring_buffer__free};
  Descriptor events{::epoll_create1(EPOLL_CLOEXEC)};
  Descriptor stop{::eventfd(0, EFD_CLOEXEC)};
  std::function<void()> on_wake;

  std::mutex mutex;
  std::vector<std::string> backlog;
  std::int64_t dropped = 0;

  static int keep(void* self, void* record, std::size_t size) noexcept {
    Shared& shared = *static_cast<Shared*>(self);
    try {
      if (shared.backlog.empty() || shared.backlog.back().size() + size > kChunk) {
        if (shared.backlog.size() * kChunk >= kLargestBacklog) {
          ++shared.dropped;
          return 0;
        }
        shared.backlog.emplace_back();
      }
      shared.backlog.back().append(static_cast<const char*>(record), size);
    } catch (const std::bad_alloc&) {
      ++shared.dropped;
    }
    return 0;
  }

  void serve() {
    while (true) {
      epoll_event event{};
      const int count = ::epoll_wait(events.get(), &event, 1, -1);
      if ((count < 0 && errno != EINTR) || (count > 0 && event.data.fd == stop.get())) return;
      on_wake();
      const std::lock_guard lock(mutex);
      ring_buffer__consume(ring.get());
    }
  }
};

Ring::Ring(int map, std::function<void()> on_wake) : shared_(std::make_shared<Shared>()) {
  shared_->on_wake = std::move(on_wake);
  shared_->ring.reset(ring_buffer__new(map, Shared::keep, shared_.get(), nullptr));
  const auto watch = [&](int fd) {
    // Edge-triggered, so that only the wake-ups that the hooks ask for count.
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
    return ::epoll_ctl(shared_->events.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  };
  if (!shared_->ring || !watch(map) || !watch(shared_->stop.get())) {
    throw std::system_error(errno, std::generic_category(), "cannot read the ring");
  }
}

Ring::~Ring() {
  ::eventfd_write(shared_->stop.get(), 1);
}

void Ring::listen() {
  try {
    worker_.start([shared = shared_] { shared->serve(); });
  } catch (const std::system_error&) {
    // Each poll still empties the ring, and the programs count what does not fit.
    return;
  }
}

std::int64_t Ring::drain(const RecordSink& sink) {
  std::unique_lock lock(shared_->mutex);
  ring_buffer__consume(shared_->ring.get());
  const auto backlog = std::exchange(shared_->backlog, {});
  const std::int64_t dropped = std::exchange(shared_->dropped, 0);
  lock.unlock();
  for (std::string_view bytes : backlog) {
    for (auto record = take_record(bytes); !record.empty(); record = take_record(bytes))
      sink(record);
  }
  return dropped;
}

}  // namespace gputally::bpf
