#pragma once

#include <string>

#include "core/support/descriptor.hpp"
#include "core/support/result.hpp"

namespace gputally {

/// Opens the regular file at `path` below the folder `root` for reading, if root alone can write it
/// and every folder and link on the way from `root`. Links stay below `root`. Otherwise it fails,
/// with EPERM if somebody else could have written the file.
Result<Descriptor> open_if_only_root_writes(const std::string& root, const std::string& path);

/// The text of such a file. One that is longer than `limit` fails with EFBIG.
Result<std::string> read_if_only_root_writes(const std::string& root, const std::string& path,
                                             std::size_t limit);

}  // namespace gputally
