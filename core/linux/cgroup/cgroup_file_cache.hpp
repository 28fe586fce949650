#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/linux/tasks/rest_schedule.hpp"
#include "core/support/directory.hpp"

namespace gputally {

/// Reads each cgroup file at most once in a poll, however many owners share it, and not at all
/// while it rests.
///
/// Opening one costs more than reading it, so files stay open from poll to poll. They take only
/// descriptors that select() cannot use, so that the agent around gputally never runs short. Where
/// the process's limit allows none of those, each read opens its file anew.
class CgroupFileCache {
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

  explicit CgroupFileCache(const Directory& root);

  void begin(Nanos now);
  /// Empty if the file is not there.
  const std::string& text(const std::string& directory, std::string_view name,
                          Pace pace = Pace::Nothing, Stir stir = Stir::Ran);
  /// Ends a poll, and says whether any file was refused in it.
  bool finish();

 private:
  struct File {
    Descriptor fd;
    std::string text;
    RestSchedule schedule;
    bool is_live = false;  ///< The kernel makes its text. Any other file may change at any time.
    bool gives_notice = false;
    bool current = false;
  };

  [[nodiscard]] bool is_due(const File& file, Pace pace, Stir stir) const;
  void open_and_read(File& file, Pace pace);

  const Directory& root_;
  Descriptor notices_;
  std::unordered_set<int>
      noticed_;  ///< The descriptors that have given notice since the last poll.
  std::unordered_map<std::string, File> files_;
  Nanos now_{};
  std::string path_;
  std::string last_text_;
  bool denied_ = false;
};

}  // namespace gputally
