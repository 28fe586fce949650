// The child is a small program that is embedded in each of gputally's files, and is run from
// memory. That way a file that is copied alone still works, collectd's plugin too.

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "core/gpu/nvml/child_process.hpp"
#include "core/support/directory.hpp"
#include "core/support/memory.hpp"
#include "core/support/text.hpp"
#include "embedded/nvml_child.hpp"

namespace gputally::nvml {
namespace {

constexpr const char* kName = "gputally-nvml";
/// MFD_EXEC, which a host may insist on from Linux 6.3, and which earlier kernels refuse.
constexpr unsigned kExecutableMemfd = 0x10;
/// The child's status if it could not run its program.
constexpr int kCannotRun = 126;

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

/// The kernel lets nobody trace a program that its user cannot read, from its first instruction.
Descriptor unreadable_program() {
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  Descriptor file(::memfd_create(kName, kFlags | kExecutableMemfd));
  if (!file && errno == EINVAL) file = Descriptor(::memfd_create(kName, kFlags));
  const std::string_view image = embedded::nvml_child();
  require(file && ::write(file.get(), image.data(), image.size()) == std::ssize(image) &&
              ::fchmod(file.get(), S_IXUSR) == 0 &&
              ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0,
          "cannot make a program in memory");
  release_pages(image);
  return file;
}

/// Runs between fork and exec in a process that had threads, so it makes bare system calls alone.
[[noreturn]] void become_child(int program, int channel, char* const* arguments) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  program = ::fcntl(program, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  // With no new privileges, not even root's exec brings a capability back.
  if (::dup2(channel, STDIN_FILENO) == STDIN_FILENO && ::fcntl(STDIN_FILENO, F_SETFD, 0) == 0 &&
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      ::syscall(SYS_capset, &header, none.data()) == 0 && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) {
    // An environment that has been cleared is null, which fexecve refuses.
    const std::array<char*, 1> empty{};
    ::fexecve(program, arguments, environ != nullptr ? environ : empty.data());
  }
  ::_exit(kCannotRun);
}

class LinuxChild final : public ChildProcess {
 public:
  LinuxChild(pid_t pid, Descriptor channel) : pid_(pid), channel_(std::move(channel)) {}
  ~LinuxChild() override {
    kill();
    ending(std::chrono::milliseconds(200));
  }

  [[nodiscard]] std::uint32_t pid() const override { return static_cast<std::uint32_t>(pid_); }

  void send(const std::string& bytes) override {
    ::send(channel_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  std::optional<std::string> receive(Nanos patience) override {
    pollfd wait{.fd = channel_.get(), .events = POLLIN};
    if (patience > Nanos{}) {
      ::poll(&wait, 1,
             static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count()));
    }
    std::array<char, 32768> buffer;
    const ssize_t got = ::recv(channel_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return "";
    if (got <= 0) return std::nullopt;
    return std::string(buffer.data(), static_cast<std::size_t>(got));
  }

  void kill() override {
    // Until the child is reaped, its PID cannot be another's.
    if (!ending(Nanos{})) ::kill(pid_, SIGKILL);
  }

  std::optional<std::string> ending(Nanos patience) override {
    for (const Nanos limit = monotonic_now() + patience; !ending_;) {
      int status = 0;
      const pid_t found = ::waitpid(pid_, &status, WNOHANG);
      if (found < 0) {
        ending_ = "a status that the agent has taken";
      } else if (found > 0 && WIFSIGNALED(status)) {
        ending_ = "signal " + std::to_string(WTERMSIG(status));
      } else if (found > 0) {
        ending_ = "status " + std::to_string(WEXITSTATUS(status));
        if (WEXITSTATUS(status) == kCannotRun)
          *ending_ += ": a policy forbids running it from memory";
      } else if (monotonic_now() >= limit) {
        break;
      } else {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    return ending_;
  }

  [[nodiscard]] bool is_stuck_in_kernel() const override {
    const auto threads = Directory::open("/proc/" + std::to_string(pid_) + "/task");
    if (!threads) return false;
    return std::ranges::any_of(threads->list(".").or_empty(), [&](const std::string& thread) {
      return contains(threads->read_record(thread + "/stat").or_empty(), ") D ");
    });
  }

 private:
  pid_t pid_;
  Descriptor channel_;
  std::optional<std::string> ending_;
};

}  // namespace

std::unique_ptr<ChildProcess> ChildProcess::start(const std::vector<std::string>& arguments) {
  const Descriptor program = unreadable_program();
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
          "cannot make a socket");
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  std::vector<char*> words{const_cast<char*>(kName)};
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  const pid_t pid = ::fork();
  if (pid == 0) become_child(program.get(), theirs.get(), words.data());
  require(pid > 0, "cannot start a process");
  return std::make_unique<LinuxChild>(pid, std::move(ours));
}

}  // namespace gputally::nvml
