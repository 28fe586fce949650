#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

struct Framework {
  std::string name;  ///< Empty if nothing fits.
  int rank = 0;
};

/// The clues that tell a process's framework. frameworks.txt gives their format.
class Frameworks {
 public:
  /// The built-in clues.
  Frameworks();

  /// Adds the clues in `table`. Throws std::invalid_argument, naming `origin` and the line.
  void add(std::string_view table, std::string_view origin);

  /// From the text of /proc/PID/maps.
  [[nodiscard]] Framework from_maps(std::string_view maps) const;
  /// From the text of /proc/PID/cmdline.
  [[nodiscard]] Framework from_arguments(std::string_view cmdline) const;

 private:
  enum class Kind : std::uint8_t { Library, Program, Argument };
  struct Clue {
    Framework framework;
    Kind kind;
    std::string text;
  };

  void match(Kind kind, std::string_view subject, Framework& best) const;

  std::vector<Clue> clues_;
};

}  // namespace gputally
