#pragma once

#include <fcntl.h>
#include <sys/select.h>

#include <array>
#include <string>

#include "core/support/descriptor.hpp"

// Opening a kernel file costs more than reading it, so those that are read at every poll stay open.
// The kernel keeps a page for each.

namespace gputally {

/// How many files one reader may keep.
constexpr std::size_t kMostKeptFiles = 8192;

/// A copy that select() cannot use, so that the agent around gputally never runs short of
/// descriptors. It is empty where the process's limit allows none of those.
inline Descriptor copy_to_keep(const Descriptor& file) {
  return Descriptor(::fcntl(file.get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
}

/// Reads a kernel file that is made in one piece. It fails for one of over a page.
inline bool read_from_start(const Descriptor& file, std::string& text) {
  std::array<char, 4096> buffer;
  const ssize_t size = ::pread(file.get(), buffer.data(), buffer.size(), 0);
  text.assign(buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  return size >= 0 && text.size() < buffer.size();
}

}  // namespace gputally
