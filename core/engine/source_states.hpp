#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "core/model/sampler.hpp"

namespace gputally {

enum class Severity : std::uint8_t { Info, Warning, Error };

using LogLines = std::vector<std::pair<Severity, std::string>>;

/// Keeps the health of each source, and a line for the log at each change. Any thread may call it.
class SourceStates : public SourceLog {
 public:
  void begin(std::string_view source) override;
  void end(const Health& health, std::int64_t dropped) override;

  /// The sources that have been read since the last call, in their order.
  std::vector<SourceSample> take_samples();
  LogLines take_lines();

  /// Marks the source that is being read as stalled, and gives it. Empty between two reads.
  std::vector<SourceSample> mark_stalled();
  /// Whether the read that `mark_stalled` found has still not ended.
  [[nodiscard]] bool still_stalled() const;

 private:
  struct State {
    SourceSample sample;
    bool ever_read = false;
  };

  void set_health(State& state, const Health& health);

  mutable std::mutex mutex_;
  std::vector<State> states_;
  std::optional<std::size_t> reading_;  ///< The place in `states_` of the source being read.
  Nanos began_{};
  bool stalled_ = false;
  std::vector<SourceSample> samples_;
  LogLines lines_;
  std::optional<std::size_t> denial_;  ///< The place in `lines_` of the line about privileges.
};

}  // namespace gputally
