#include "core/store/state_folder.hpp"
#include "core/support/win32.hpp"

// This must follow windows.h.
#include <aclapi.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace gputally::store {
namespace {

namespace fs = std::filesystem;

constexpr int kMostFolders = 64;

bool is_this_user(PSID sid) {
  HANDLE token = nullptr;
  if (::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token) == 0) return false;
  alignas(TOKEN_USER) std::array<char, sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE> user{};
  DWORD size = user.size();
  const bool is_known = ::GetTokenInformation(token, TokenUser, user.data(), size, &size) != 0;
  ::CloseHandle(token);
  return is_known && ::EqualSid(reinterpret_cast<TOKEN_USER*>(user.data())->User.Sid, sid) != 0;
}

/// Whether the system, the administrators or this user own what is at `path`, and it is no link.
/// Others may be allowed to add files to a folder, so each file is checked too.
bool is_believed(const fs::path& path) {
  if ((::GetFileAttributesW(path.c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) != 0) return false;
  PSID owner = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  std::wstring name = path.wstring();
  if (::GetNamedSecurityInfoW(name.data(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner,
                              nullptr, nullptr, nullptr, &descriptor) != ERROR_SUCCESS) {
    return false;
  }
  const bool believed = ::IsWellKnownSid(owner, WinLocalSystemSid) != 0 ||
                        ::IsWellKnownSid(owner, WinBuiltinAdministratorsSid) != 0 ||
                        is_this_user(owner);
  ::LocalFree(descriptor);
  return believed;
}

File open_believed(const fs::path& path, const char* mode) {
  const bool is_refused = fs::exists(path) && !is_believed(path);
  errno = EACCES;
  File file(is_refused ? nullptr : std::fopen(path.string().c_str(), mode));
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  return file;
}

}  // namespace

std::string default_state_dir() {
  const char* data =
      std::getenv("ProgramData");  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  std::error_code ignored;
  const std::string path = std::string(data != nullptr ? data : "") + "\\gputally";
  return data != nullptr && fs::is_directory(path, ignored) ? path : "";
}

Folder claim_folder(const std::string& state_dir, const std::string& agent) {
  for (int number = 1; number <= kMostFolders; ++number) {
    const fs::path path = fs::path(state_dir) / (agent + '-' + std::to_string(number));
    fs::create_directory(path);
    if (!is_believed(path)) continue;
    // A file that is open with no sharing is the lock.
    HANDLE lock = ::CreateFileW((path / "lock").c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                                FILE_ATTRIBUTE_NORMAL, nullptr);
    if (lock != INVALID_HANDLE_VALUE) return {path.string(), path, {{lock, ::CloseHandle}}};
  }
  throw std::system_error(EACCES, std::generic_category(), state_dir);
}

std::vector<Folder> believed_folders(const std::string& state_dir) {
  std::vector<Folder> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(state_dir)) {
    if (entry.is_directory() && is_believed(entry.path()) && std::ssize(folders) < kMostFolders) {
      folders.push_back({entry.path().string(), entry.path()});
    }
  }
  std::ranges::sort(folders, {}, &Folder::name);
  return folders;
}

File open_in(const Folder& folder, const std::string& name, Access access) {
  const fs::path path = folder.path / name;
  if (access == Access::Read && !fs::exists(path)) return nullptr;
  return open_believed(path, access == Access::Read ? "rb" : "ab");
}

void replace_in(const Folder& folder, const char* name, const char* spare, std::string_view text,
                KeptFiles& /*kept*/) {
  const fs::path path = folder.path / spare;
  write_all(open_believed(path, "wb"), text, path.string());
  fs::rename(path, folder.path / name);
}

std::string boot_id() {
  DWORD count = 0;
  DWORD size = sizeof count;
  const LSTATUS status = ::RegGetValueA(
      HKEY_LOCAL_MACHINE,
      R"(SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters)",
      "BootId", RRF_RT_REG_DWORD, nullptr, &count, &size);
  return status == ERROR_SUCCESS ? std::to_string(count) : "";
}

}  // namespace gputally::store
