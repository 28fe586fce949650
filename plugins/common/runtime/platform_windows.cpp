#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "core/support/win32.hpp"
#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

constexpr int kInput = 0;
constexpr int kOutput = 1;
constexpr int kError = 2;
constexpr std::size_t kLargestWrite = std::size_t{1} << 30U;

HANDLE handle_of(int fd) {
  return reinterpret_cast<HANDLE>(::_get_osfhandle(fd));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void suspend_privileges() {}

ProtocolOutput::ProtocolOutput() : fd_(::_dup(kOutput)) {
  ::_setmode(fd_, _O_BINARY);
  ::_setmode(kError, _O_BINARY);
  ::_setmode(kInput, _O_BINARY);
  ::_dup2(kError, kOutput);
  ::SetStdHandle(STD_OUTPUT_HANDLE, handle_of(kOutput));
  if (DWORD mode = 0; ::GetConsoleMode(handle_of(fd_), &mode) != 0) {
    ::SetConsoleMode(handle_of(fd_), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    ::SetConsoleOutputCP(CP_UTF8);
  }
}

bool ProtocolOutput::write(std::string_view text) const {
  while (!text.empty()) {
    const int written =
        ::_write(fd_, text.data(), static_cast<unsigned>(std::min(text.size(), kLargestWrite)));
    if (written <= 0) {
      if (errno != ENOSPC) errno = EPIPE;  // A closed pipe comes as several errors.
      return false;
    }
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::optional<ProtocolOutput::Size> ProtocolOutput::terminal_size() const {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (::GetConsoleScreenBufferInfo(handle_of(fd_), &screen) == 0) return std::nullopt;
  const SMALL_RECT& window = screen.srWindow;
  return Size{static_cast<std::size_t>(window.Right - window.Left) + 1,
              static_cast<std::size_t>(window.Bottom - window.Top) + 1};
}

std::string read_input() {
  // The C library's read would hold a lock that the program needs at its exit.
  std::array<char, 4096> buffer{};
  DWORD got = 0;
  ::ReadFile(handle_of(kInput), buffer.data(), static_cast<DWORD>(buffer.size()), &got, nullptr);
  return {buffer.data(), got};
}

}  // namespace gputally
