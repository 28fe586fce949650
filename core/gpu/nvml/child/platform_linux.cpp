#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <tuple>

#include "core/gpu/nvml/child/platform.hpp"
#include "core/support/directory.hpp"
#include "core/support/memory.hpp"
#include "core/support/text.hpp"

namespace gputally::nvml {
namespace {

constexpr int kChannel = 3;

std::vector<std::uint32_t> open_descriptors() {
  const auto self = Directory::open("/proc/self");
  return self ? self->list_numbers("fd").or_empty() : std::vector<std::uint32_t>{};
}

}  // namespace

void isolate_child() {
  use_one_heap();
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "gputally-nvml");
  // A terminal's Ctrl-C is for the parent, whose end is the child's.
  std::ignore = std::signal(SIGINT, SIG_IGN);
  for (const std::uint32_t fd : open_descriptors()) {
    if (fd != STDIN_FILENO) ::close(static_cast<int>(fd));
  }
  ::dup3(STDIN_FILENO, kChannel, O_CLOEXEC);
  const int nothing = ::open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing, fd);
}

std::string receive_requests() {
  std::array<char, 512> buffer{};
  ssize_t got = -1;
  do {
    got = ::read(kChannel, buffer.data(), buffer.size());
  } while (got < 0 && errno == EINTR);
  return {buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0};
}

void send_reply(std::string_view line) {
  while (!line.empty()) {
    const ssize_t sent = ::send(kChannel, line.data(), line.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) end_child();
    if (sent > 0) line.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void end_child() {
  ::_exit(0);
}

bool has_performance_counters() {
  return false;
}

Resources resources_in_use() {
  const auto self = Directory::open("/proc/self");
  // A process that cannot open one more file has used up all that it may have.
  if (!self) return {.descriptors = self.error().code == EMFILE ? ~std::size_t{0} / 2 : 0};
  const auto kib = find_keyed_number(self->read_record("status").or_empty(), "RssAnon");
  return {static_cast<std::size_t>(kib.value_or(0)) << 10U, open_descriptors().size()};
}

}  // namespace gputally::nvml
