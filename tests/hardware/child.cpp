#include "child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string_view>
#include <system_error>

namespace gputally::hardware {
namespace {

constexpr std::array kInterruptions{SIGINT, SIGTERM, SIGHUP, SIGPIPE};
constexpr std::string_view kFailure = "failed: ";
constexpr Micros kTimeToEnd = 2 * kSecond;

volatile std::sig_atomic_t interrupted = 0;

[[noreturn]] void fail(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

void redirect(int descriptor, const std::string& path, int flags) {
  const int file = ::open(path.c_str(), flags | O_CLOEXEC, 0644);
  if (file < 0 || ::dup2(file, descriptor) < 0) fail("cannot open " + path);
}

}  // namespace

void catch_interruptions() {
  for (const int signal : kInterruptions) std::signal(signal, [](int) { interrupted = 1; });
}

bool is_interrupted() {
  return interrupted != 0;
}

Channel::~Channel() {
  ::close(socket_);
}

void Channel::send(const std::string& message) const {
  ::send(socket_, message.data(), message.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Channel::receive(Micros deadline) const {
  while (!is_interrupted() && boot_time() < deadline) {
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (::poll(&waiting, 1, 100) <= 0) continue;
    std::array<char, 4096> message{};
    const ssize_t size = ::recv(socket_, message.data(), message.size(), 0);
    if (size <= 0) break;
    return std::string(message.data(), static_cast<std::size_t>(size));
  }
  return std::nullopt;
}

Child::Child(const std::function<void(const Channel&)>& body) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) fail("socketpair");
  std::fflush(nullptr);
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  const bool is_child = pid_ == 0;
  ::close(ends[is_child ? 0 : 1]);
  channel_.emplace(ends[is_child ? 1 : 0]);
  if (pid_ < 0) fail("fork");
  // Both set the group, since either may be the first to need it.
  ::setpgid(pid_, pid_);
  if (!is_child) return;
  for (const int signal : kInterruptions) std::signal(signal, SIG_DFL);
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) ::_exit(1);
  try {
    body(*channel_);
  } catch (const std::exception& error) {
    channel_->send(std::string(kFailure) + error.what());
    ::_exit(1);
  }
  ::_exit(0);
}

Child::~Child() {
  // The child is reaped last, so that until then nobody else can have its group's number.
  ::kill(-pid_, SIGTERM);
  const bool obeyed = ends_by(boot_time() + kTimeToEnd);
  ::kill(-pid_, SIGKILL);
  if (obeyed || ends_by(boot_time() + kTimeToEnd)) ::waitpid(pid_, nullptr, 0);
}

std::string Child::answer(Micros deadline) const {
  const auto message = channel_->receive(deadline);
  if (message && !message->starts_with(kFailure)) return *message;
  if (message) throw std::runtime_error(message->substr(kFailure.size()));
  if (is_interrupted()) throw std::runtime_error("the run was interrupted");
  throw std::runtime_error(boot_time() < deadline ? "the process died"
                                                  : "the driver gave no answer in time");
}

bool Child::ends_by(Micros deadline) const {
  while (true) {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid != 0) return true;
    if (boot_time() >= deadline) return false;
    sleep_until(boot_time() + 10 * kMillisecond);
  }
}

void become(std::vector<std::string> command, const std::string& output,
            const std::string& errors) {
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, errors, O_WRONLY | O_CREAT | O_APPEND);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words.front(), words.data());
  std::perror(words.front());
  ::_exit(127);
}

bool is_installed(const std::string& program) {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): there is one thread.
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access(folder.append("/").append(program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

}  // namespace gputally::hardware
