#include <array>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "core/gpu/nvml/child/platform.hpp"
#include "core/support/win32.hpp"

// This needs windows.h before it.
#include <psapi.h>

namespace gputally::nvml {
namespace {

struct Channel {
  HANDLE requests = nullptr;
  HANDLE replies = nullptr;
};

HANDLE copy_of(DWORD stream) {
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  ::DuplicateHandle(self, ::GetStdHandle(stream), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
  return copy;
}

const Channel& channel() {
  static const Channel kChannel{copy_of(STD_INPUT_HANDLE), copy_of(STD_OUTPUT_HANDLE)};
  return kChannel;
}

}  // namespace

void isolate_child() {
  channel();
  std::ignore = std::freopen("NUL", "r", stdin);
  std::ignore = std::freopen("NUL", "w", stdout);
  ::SetStdHandle(STD_INPUT_HANDLE, nullptr);
  ::SetStdHandle(STD_OUTPUT_HANDLE, nullptr);
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
}

std::string receive_requests() {
  std::array<char, 512> buffer{};
  DWORD got = 0;
  ::ReadFile(channel().requests, buffer.data(), static_cast<DWORD>(buffer.size()), &got, nullptr);
  return {buffer.data(), got};
}

void send_reply(std::string_view line) {
  DWORD sent = 0;
  if (::WriteFile(channel().replies, line.data(), static_cast<DWORD>(line.size()), &sent,
                  nullptr) == 0)
    end_child();
}

void end_child() {
  ::TerminateProcess(::GetCurrentProcess(), 0);
  std::abort();
}

bool has_performance_counters() {
  return true;
}

Resources resources_in_use() {
  PROCESS_MEMORY_COUNTERS memory{.cb = sizeof memory};
  DWORD handles = 0;
  ::K32GetProcessMemoryInfo(::GetCurrentProcess(), &memory, sizeof memory);
  ::GetProcessHandleCount(::GetCurrentProcess(), &handles);
  return {memory.PagefileUsage, handles};
}

}  // namespace gputally::nvml
