#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/linux/host/capabilities.hpp"

// Capabilities on a program's file, and the words for granting them.

namespace gputally {

constexpr Capabilities kTracingCapabilities = capability(CAP_BPF) | capability(CAP_PERFMON);
constexpr Capabilities kReadingCapabilities =
    capability(CAP_SYS_PTRACE) | capability(CAP_DAC_READ_SEARCH);
constexpr Capabilities kNeededCapabilities = kTracingCapabilities | kReadingCapabilities;

/// The needed capabilities that neither are in `held` nor have a wider one there to serve for them.
Capabilities lacking_from(Capabilities held);

/// The names of the needed capabilities in `set`, as a systemd unit lists them.
std::string names_of(Capabilities set);

/// The needed capabilities that such a list names.
Capabilities capabilities_named(std::string_view names);

std::filesystem::path own_program();

/// `word`, as a shell must be given it.
std::string shell_word(std::string_view word);

/// Whether the file carries all four capabilities.
bool is_granted(const std::filesystem::path& file);

/// The commands that grant them to the members of the group `gputally` alone, `user` among them.
std::vector<std::string> grant_commands(const std::string& file, const std::string& user);

}  // namespace gputally
