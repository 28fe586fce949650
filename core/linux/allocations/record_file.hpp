#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/linux/allocations/records.hpp"
#include "core/support/trusted_file.hpp"

namespace gputally {

/// Reads a scheduler's file, if root alone could have written it. Any fault but its absence is
/// noted.
inline std::optional<std::string> read_record_file(const std::string& root, const std::string& path,
                                                   std::size_t limit, AllocationRecords& found) {
  auto text = read_if_only_root_writes(root, path, limit);
  if (text) return std::move(*text);
  const Errno error = text.error();
  if (error.code == EPERM) {
    found.note_error(path, "not believed, because others than root can write it", Status::Failed);
  } else if (error.denied()) {
    found.note_error(path, "allocations are hidden: grant CAP_DAC_READ_SEARCH", Status::Denied);
  } else if (!error.vanished()) {
    found.note_error(path, error.message(), Status::Failed);
  }
  return std::nullopt;
}

}  // namespace gputally
