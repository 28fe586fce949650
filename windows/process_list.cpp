#include "windows/process_list.hpp"

#include <array>
#include <stdexcept>

#include "core/support/text.hpp"
#include "core/support/win32.hpp"

namespace gputally {
namespace {

constexpr ULONG kSystemProcessInformation = 5;
constexpr LONG kLengthMismatch = static_cast<LONG>(0xC0000004);
constexpr int kListAttempts = 8;
constexpr std::int64_t kTicksTo1970 = 116444736000000000;
constexpr Nanos kTick{100};

/// SYSTEM_PROCESS_INFORMATION, most of whose fields the SDK shows only as reserved.
struct SystemProcess {
  ULONG next_offset;
  ULONG threads;
  std::array<std::int64_t, 3> unused_first;
  std::int64_t creation_time;
  std::int64_t user_time;
  std::int64_t kernel_time;
  struct {
    USHORT bytes;
    USHORT room;
    const wchar_t* text;
  } name;
  LONG base_priority;
  ULONG_PTR pid;
  ULONG_PTR parent;
  ULONG handles;
  ULONG session;
  std::array<SIZE_T, 3> unused_second;
  ULONG page_faults;
  SIZE_T peak_working_set;
  SIZE_T working_set;
  std::array<SIZE_T, 7> unused_third;
  IO_COUNTERS io;
};
static_assert(sizeof(void*) != 8 || sizeof(SystemProcess) == 256);

ListedProcess to_listed(const SystemProcess& entry) {
  ListedProcess process{{static_cast<std::uint32_t>(entry.pid),
                         kTick * std::max<std::int64_t>(entry.creation_time - kTicksTo1970, 0)},
                        to_utf8({entry.name.text, entry.name.bytes / sizeof(wchar_t)})};
  Readings& readings = process.readings;
  readings.set(metric("cpu_seconds_total"),
               (kTick * (entry.user_time + entry.kernel_time)).count());
  readings.set(metric("rss_bytes"), static_cast<std::int64_t>(entry.working_set));
  readings.set(metric("threads"), std::int64_t{entry.threads});
  readings.set(metric("read_bytes_total"), static_cast<std::int64_t>(entry.io.ReadTransferCount));
  readings.set(metric("write_bytes_total"), static_cast<std::int64_t>(entry.io.WriteTransferCount));
  return process;
}

std::string user_of(HANDLE process) {
  HANDLE opened = nullptr;
  if (::OpenProcessToken(process, TOKEN_QUERY, &opened) == 0) return {};
  const Handle token(opened);
  struct {
    TOKEN_USER user;
    std::array<BYTE, SECURITY_MAX_SID_SIZE> sid;
  } owner{};
  DWORD size = 0;
  if (::GetTokenInformation(token.get(), TokenUser, &owner, sizeof owner, &size) == 0) return {};
  std::array<wchar_t, 257> name{};
  std::array<wchar_t, 257> domain{};
  auto name_size = static_cast<DWORD>(name.size());
  auto domain_size = static_cast<DWORD>(domain.size());
  SID_NAME_USE use{};
  ::LookupAccountSidW(nullptr, owner.user.User.Sid, name.data(), &name_size, domain.data(),
                      &domain_size, &use);
  return to_utf8(name.data());
}

}  // namespace

std::vector<ListedProcess> list_processes() {
  auto* const query = find_function<LONG WINAPI(ULONG, void*, ULONG, ULONG*)>(
      ::GetModuleHandleW(L"ntdll.dll"), "NtQuerySystemInformation");
  std::vector<std::uint64_t> buffer;
  ULONG needed = ULONG{1} << 19U;
  LONG status = kLengthMismatch;
  for (int attempt = 0; query != nullptr && attempt < kListAttempts && status == kLengthMismatch;
       ++attempt) {
    const ULONG size = needed + needed / 2;
    buffer.resize(size / sizeof(std::uint64_t) + 1);
    status = query(kSystemProcessInformation, buffer.data(), size, &needed);
  }
  if (status < 0) {
    throw std::runtime_error("cannot list processes: status 0x" +
                             hex(static_cast<ULONG>(status), 8));
  }
  std::vector<ListedProcess> processes;
  for (const auto* at = reinterpret_cast<const char*>(buffer.data());;) {
    const auto& entry = *reinterpret_cast<const SystemProcess*>(at);
    if (entry.pid != 0) processes.push_back(to_listed(entry));  // 0 stands for idle CPUs.
    if (entry.next_offset == 0) return processes;
    at += entry.next_offset;
  }
}

ProcessDetails read_details(std::uint32_t pid) {
  const Handle process(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid));
  if (!process) return {};
  std::vector<wchar_t> path(32768);
  auto size = static_cast<DWORD>(path.size());
  if (::QueryFullProcessImageNameW(process.get(), 0, path.data(), &size) == 0) size = 0;
  return {user_of(process.get()), to_utf8({path.data(), size})};
}

}  // namespace gputally
