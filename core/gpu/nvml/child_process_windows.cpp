// The child is gputally's own program, run again with kChildArgument.

#include <array>
#include <system_error>

#include "core/gpu/nvml/child_process.hpp"
#include "core/gpu/nvml/protocol.hpp"
#include "core/support/text.hpp"
#include "core/support/win32.hpp"

namespace gputally::nvml {
namespace {

void require(bool succeeded, const char* what) {
  if (!succeeded)
    throw std::system_error(static_cast<int>(::GetLastError()), std::system_category(), what);
}

struct Pipe {
  Handle reading;
  Handle writing;
};

Pipe make_pipe() {
  constexpr DWORD kRoom = 1U << 16U;
  HANDLE reading = nullptr;
  HANDLE writing = nullptr;
  require(::CreatePipe(&reading, &writing, nullptr, kRoom) != 0, "cannot make a pipe");
  return {Handle(reading), Handle(writing)};
}

/// This process's token, less all of its privileges.
Handle token_without_privileges() {
  HANDLE opened = nullptr;
  require(::OpenProcessToken(::GetCurrentProcess(),
                             TOKEN_DUPLICATE | TOKEN_ASSIGN_PRIMARY | TOKEN_QUERY, &opened) != 0,
          "cannot open the token");
  const Handle own(opened);
  require(::CreateRestrictedToken(own.get(), DISABLE_MAX_PRIVILEGE, 0, nullptr, 0, nullptr, 0,
                                  nullptr, &opened) != 0,
          "cannot restrict the token");
  return Handle(opened);
}

/// The system ends the processes of this job when its last handle closes, as at gputally's end.
Handle make_job() {
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  require(job && ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                           sizeof limits) != 0,
          "cannot make a job");
  return job;
}

/// Starts the child, which inherits those two handles alone.
PROCESS_INFORMATION launch(const std::vector<std::string>& arguments, HANDLE input, HANDLE output) {
  std::array<HANDLE, 2> inherited{input, output};
  for (HANDLE handle : inherited)
    ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::uint64_t> room(size / sizeof(std::uint64_t) + 1);
  STARTUPINFOEXW start{};
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room.data());
  require(
      ::InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size) != 0 &&
          ::UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                      inherited.data(), sizeof inherited, nullptr, nullptr) != 0,
      "cannot list the handles");
  start.StartupInfo = {.cb = sizeof start,
                       .dwFlags = STARTF_USESTDHANDLES,
                       .hStdInput = input,
                       .hStdOutput = output};

  std::vector<wchar_t> program(32768);
  ::GetModuleFileNameW(nullptr, program.data(), static_cast<DWORD>(program.size()));
  std::string words = std::string("gputally-nvml ") + kChildArgument;
  for (const std::string& word : arguments) words += " \"" + word + '"';
  std::wstring command(words.begin(), words.end());
  PROCESS_INFORMATION made{};
  const BOOL started = ::CreateProcessAsUserW(
      token_without_privileges().get(), program.data(), command.data(), nullptr, nullptr, TRUE,
      EXTENDED_STARTUPINFO_PRESENT | DETACHED_PROCESS, nullptr, nullptr, &start.StartupInfo, &made);
  require(started != 0, "cannot start a process");
  ::DeleteProcThreadAttributeList(start.lpAttributeList);
  return made;
}

class WindowsChild final : public ChildProcess {
 public:
  explicit WindowsChild(const std::vector<std::string>& arguments) : job_(make_job()) {
    Pipe requests = make_pipe();
    Pipe replies = make_pipe();
    const PROCESS_INFORMATION made =
        launch(arguments, requests.reading.get(), replies.writing.get());
    ::CloseHandle(made.hThread);
    process_.reset(made.hProcess);
    pid_ = made.dwProcessId;
    // Should this fail, the child still ends when it finds its requests' pipe closed.
    ::AssignProcessToJobObject(job_.get(), process_.get());
    requests_ = std::move(requests.writing);
    replies_ = std::move(replies.reading);
  }

  [[nodiscard]] std::uint32_t pid() const override { return pid_; }

  void send(const std::string& bytes) override {
    DWORD written = 0;
    ::WriteFile(requests_.get(), bytes.data(), static_cast<DWORD>(bytes.size()), &written, nullptr);
  }

  std::optional<std::string> receive(Nanos patience) override {
    // An anonymous pipe cannot be waited for with a time limit.
    DWORD size = 0;
    for (const Nanos limit = monotonic_now() + patience;; ::Sleep(1)) {
      if (::PeekNamedPipe(replies_.get(), nullptr, 0, nullptr, &size, nullptr) == 0)
        return std::nullopt;
      if (size > 0) break;
      if (monotonic_now() >= limit) return "";
    }
    std::string bytes(size, '\0');
    if (::ReadFile(replies_.get(), bytes.data(), size, &size, nullptr) == 0) return std::nullopt;
    return bytes.substr(0, size);
  }

  void kill() override { ::TerminateProcess(process_.get(), 1); }

  std::optional<std::string> ending(Nanos patience) override {
    const auto wait = static_cast<DWORD>(patience / std::chrono::milliseconds(1));
    if (::WaitForSingleObject(process_.get(), wait) != WAIT_OBJECT_0) return std::nullopt;
    DWORD status = 0;
    ::GetExitCodeProcess(process_.get(), &status);
    return "status 0x" + hex(status, 8);
  }

  [[nodiscard]] bool is_stuck_in_kernel() const override { return false; }

 private:
  Handle job_;
  Handle process_;
  Handle requests_;
  Handle replies_;
  std::uint32_t pid_ = 0;
};

}  // namespace

std::unique_ptr<ChildProcess> ChildProcess::start(const std::vector<std::string>& arguments) {
  return std::make_unique<WindowsChild>(arguments);
}

}  // namespace gputally::nvml
