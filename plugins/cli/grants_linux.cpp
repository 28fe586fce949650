#include "plugins/cli/grants_linux.hpp"

#include <endian.h>
#include <sys/xattr.h>

#include "core/linux/capabilities.hpp"

namespace gputally {

std::filesystem::path own_program() {
  std::error_code error;
  const auto path = std::filesystem::read_symlink("/proc/self/exe", error);
  return error ? "/usr/bin/gputally" : path;
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
  if (word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

bool is_granted(const std::filesystem::path& file) {
  constexpr Capabilities kAll = capability(CAP_BPF) | capability(CAP_PERFMON) |
                                capability(CAP_SYS_PTRACE) | capability(CAP_DAC_READ_SEARCH);
  vfs_ns_cap_data stored{};
  ::getxattr(file.c_str(), "security.capability", &stored, sizeof stored);
  const Capabilities permitted =
      Capabilities{le32toh(stored.data[1].permitted)} << 32U | le32toh(stored.data[0].permitted);
  return (permitted & kAll) == kAll;
}

std::vector<std::string> grant_commands(const std::string& file, const std::string& user) {
  const std::string word = shell_word(file);
  return {"sudo groupadd -f --system gputally", "sudo usermod -aG gputally " + user,
          "sudo chown root:gputally " + word + " && sudo chmod 750 " + word,
          "sudo setcap cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search=p " + word};
}

}  // namespace gputally
