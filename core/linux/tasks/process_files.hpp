#pragma once

#include <array>
#include <optional>

#include "core/support/directory.hpp"

namespace gputally {

/// The folder of one process in /proc. Through one descriptor, every file is of the same process
/// even if its PID is reused. Those of a process that keeps running can stay open.
class ProcessFiles {
 public:
  /// The files that are read whenever a process has run. `Io` is its leader's alone.
  enum class Often : std::uint8_t { Stat, Status, Io, Schedstat };
  /// How many descriptors are kept for one process.
  static constexpr std::size_t kCount = 5;

  /// With `keeps`, the files stay open for as long as this object does, if descriptors allow.
  static Result<ProcessFiles> open(const Directory& proc, std::uint32_t pid, bool keeps);

  [[nodiscard]] const Directory& directory() const { return directory_; }
  [[nodiscard]] bool is_kept() const { return is_kept_; }
  Result<std::string> read(Often which);

 private:
  ProcessFiles(Directory directory, std::uint32_t pid, bool is_kept)
      : directory_(std::move(directory)), pid_(pid), is_kept_(is_kept) {}

  [[nodiscard]] std::string path_of(Often which) const;

  Directory directory_;
  std::uint32_t pid_;
  bool is_kept_;
  std::array<Descriptor, kCount - 1> files_;
};

}  // namespace gputally
