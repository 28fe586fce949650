#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/linux/tasks/rest_schedule.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Reads each cgroup file at most once in a poll, however many owners share it, and not at all
/// while it rests. Files stay open from poll to poll where they can.
class CgroupFileCache {
  struct File;

 public:
  /// What tells that a file may have changed.
  enum class Pace : std::uint8_t {
    Nothing,   ///< It is read in each poll.
    Runs,      ///< Its cgroup's processes run.
    Pressure,  ///< The same, but the kernel works out its first figure only every two seconds.
    Notice,    ///< The kernel wakes those who wait on it.
  };

  /// What a cgroup's processes have done since the last poll.
  enum class Stir : std::uint8_t { Slept, Ran, CameOrWent };

  /// The files that some figures were taken from, each with the version that it had. They stay
  /// good for as long as each poll passes them to `has_changed`.
  using Sources = std::vector<std::pair<File*, std::uint32_t>>;

  explicit CgroupFileCache(const Directory& root);

  void begin(Nanos now);
  /// Empty if the file is not there. It adds the file to `sources`.
  const std::string& text(const std::string& directory, std::string_view name, Pace pace, Stir stir,
                          Sources& sources);
  /// Reads those that are due, and says whether any has another text by now.
  bool has_changed(const Sources& sources, Stir stir);
  /// Ends a poll, and says whether any file was refused in it.
  bool finish();

 private:
  struct File {
    const std::string* path = nullptr;
    Pace pace{};
    bool is_live = false;  ///< The kernel makes its text. Any other file may change at any time.
    bool gives_notice = false;
    bool current = false;
    std::uint32_t version = 0;
    RestSchedule schedule;
    Descriptor fd;
    std::string text;
  };

  [[nodiscard]] bool is_due(const File& file, Stir stir) const;
  void open_and_read(File& file);
  void update(File& file, Stir stir);

  const Directory& root_;
  Descriptor notices_;
  std::unordered_set<int>
      noticed_;  ///< The descriptors that have given notice since the last poll.
  std::unordered_map<std::string, File> files_;
  Nanos now_{};
  std::string last_text_;
  bool denied_ = false;
};

}  // namespace gputally
