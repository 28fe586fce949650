#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/support/file.hpp"

// The writers' subfolders of the state folder, and who is believed. CMake picks the file that
// defines these. They throw std::system_error.

namespace gputally::store {

/// A subfolder that only its owner can write.
struct Folder {
  std::string name;            ///< Its path, for messages.
  std::filesystem::path path;  ///< This leads to it, even if it is moved or replaced.
  std::vector<std::shared_ptr<void>> handles;  ///< On Linux the first is its descriptor.
};

/// The state folder that serves unless another is named. It is empty if that does not exist.
std::string default_state_dir();

/// Finds or makes a subfolder of this user's for `agent`, which no running program has claimed.
Folder claim_folder(const std::string& state_dir, const std::string& agent);

/// The subfolders of root, of the agents' users and of this user, in the order of their names.
std::vector<Folder> believed_folders(const std::string& state_dir);

enum class Access : std::uint8_t { Read, Append };

/// Opens a regular file, and follows no link. It gives null for a file to read that is not there.
File open_in(const Folder& folder, const std::string& name, Access access);

/// The files that `replace_in` keeps open from call to call, by their device and inode.
using KeptFiles = std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<void>>;

/// Writes `text` to the file `spare`, and then gives that file the name `name` in one step. The
/// file that had the name may become the spare, which the next call overwrites.
void replace_in(const Folder& folder, const char* name, const char* spare, std::string_view text,
                KeptFiles& kept);

/// Text that changes with each boot. It may be empty.
std::string boot_id();

}  // namespace gputally::store
