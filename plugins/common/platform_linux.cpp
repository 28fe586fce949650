#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "plugins/common/platform.hpp"

namespace gputally {

std::string default_config_path() {
  return "/etc/gputally.conf";
}

void raise_privileges(const Options& options) {
  // Room for the cgroup files to stay open.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return;
  // Capabilities that came with the file must not read a tree that the caller has laid out.
  const bool untrusted_root = ::getauxval(AT_SECURE) != 0 && options.host_root != "/";
  // They are only permitted (`=p`), because exec fails if an effective one is out of bounds.
  for (auto& set : sets) {
    if (untrusted_root) set.permitted = 0;
    set.effective = set.permitted;
  }
  if (::syscall(SYS_capset, &header, sets.data()) != 0 && untrusted_root) {
    throw std::runtime_error("cannot give up capabilities, as host-root requires");
  }
}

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
