#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Capabilities on a program's file, and the words for granting them.

namespace gputally {

std::filesystem::path own_program();

/// `word`, as a shell must be given it.
std::string shell_word(std::string_view word);

/// Whether the file carries all four capabilities.
bool is_granted(const std::filesystem::path& file);

/// The commands that grant them to the members of the group `gputally` alone, `user` among them.
std::vector<std::string> grant_commands(const std::string& file, const std::string& user);

}  // namespace gputally
