#include "plugins/cli/grants_linux.hpp"

#include <endian.h>
#include <sys/xattr.h>

#include <array>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr auto kNames = std::to_array<std::pair<unsigned, std::string_view>>({
    {CAP_BPF, "CAP_BPF"},
    {CAP_PERFMON, "CAP_PERFMON"},
    {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
    {CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH"},
});

}  // namespace

Capabilities lacking_from(Capabilities held) {
  if ((held & capability(CAP_SYS_ADMIN)) != 0) held |= kTracingCapabilities;
  if ((held & capability(CAP_DAC_OVERRIDE)) != 0) held |= capability(CAP_DAC_READ_SEARCH);
  return kNeededCapabilities & ~held;
}

std::string names_of(Capabilities set) {
  std::string names;
  for (const auto& [number, name] : kNames) {
    if ((set & capability(number)) != 0) names.append(names.empty() ? "" : " ").append(name);
  }
  return names;
}

Capabilities capabilities_named(std::string_view names) {
  Capabilities set = 0;
  for (std::string_view word = take_word(names); !word.empty(); word = take_word(names)) {
    for (const auto& [number, name] : kNames) {
      if (lower_case(word) == lower_case(name) || parse_number<unsigned>(word) == number)
        set |= capability(number);
    }
  }
  return set;
}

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
  vfs_ns_cap_data stored{};
  ::getxattr(file.c_str(), "security.capability", &stored, sizeof stored);
  const Capabilities permitted =
      Capabilities{le32toh(stored.data[1].permitted)} << 32U | le32toh(stored.data[0].permitted);
  return (permitted & kNeededCapabilities) == kNeededCapabilities;
}

std::vector<std::string> grant_commands(const std::string& file, const std::string& user) {
  const std::string word = shell_word(file);
  return {"sudo groupadd -f --system gputally", "sudo usermod -aG gputally " + user,
          "sudo chown root:gputally " + word + " && sudo chmod 750 " + word,
          "sudo setcap cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search=p " + word};
}

}  // namespace gputally
