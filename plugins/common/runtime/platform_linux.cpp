#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "plugins/common/runtime/platform.hpp"

namespace gputally {

ProtocolOutput::ProtocolOutput() : fd_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

bool ProtocolOutput::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = ::write(fd_, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd wait{.fd = fd_, .events = POLLOUT};
      ::poll(&wait, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::optional<ProtocolOutput::Size> ProtocolOutput::terminal_size() const {
  winsize size{};
  if (::ioctl(fd_, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return Size{size.ws_col, size.ws_row};
}

std::string read_input() {
  std::array<char, 4096> buffer{};
  while (true) {
    pollfd wait{.fd = STDIN_FILENO, .events = POLLIN};
    ::poll(&wait, 1, -1);
    const ssize_t got = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    return {buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0};
  }
}

}  // namespace gputally
