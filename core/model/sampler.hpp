#pragma once

#include <exception>
#include <optional>
#include <string_view>

#include "core/model/snapshot.hpp"
#include "core/support/deadline_worker.hpp"

namespace gputally {

/// What one reader found in one poll.
template <typename T>
struct Read {
  std::optional<T> value;
  Nanos at{};  ///< When the value was true. `run_reader` fills it in if the reader does not.
  Health health;
  std::int64_t dropped = 0;  ///< Files, samples and events that the reader had to pass over.

  /// The value, or an empty one if there is none.
  [[nodiscard]] const T& or_empty() const {
    static const T kEmpty{};
    return value ? *value : kEmpty;
  }
};

/// Is told of each read as it begins and ends, and so can name a reader that blocks.
class SourceLog {
 public:
  virtual ~SourceLog() = default;
  virtual void begin(std::string_view source) = 0;
  virtual void end(const Health& health, std::int64_t dropped) = 0;
};

/// Calls `reader.read(inputs...)` as the source that the reader names. An exception is a failure of
/// that source alone.
template <typename Reader, typename... Inputs>
auto run_reader(SourceLog& log, Reader& reader, const Inputs&... inputs) {
  log.begin(Reader::kSource);
  decltype(reader.read(inputs...)) read;
  try {
    read = reader.read(inputs...);
  } catch (const std::exception& error) {
    read.health = {Status::Failed, Cause::Error, error.what()};
  }
  if (read.at == Nanos{}) read.at = monotonic_now();
  log.end(read.health, read.dropped);
  return read;
}

inline Health no_thread_health() {
  return {Status::Failed, Cause::NoThread,
          "cannot start a thread: raise the limit on processes or tasks"};
}

/// The health of a reader whose DeadlineWorker gave no answer. `late` is that of slow work.
template <typename Outcome>
Health unanswered(const Outcome& outcome, const Health& late) {
  return outcome.no_thread ? no_thread_health() : late;
}

/// Reads the host once, by running its platform's readers. It is called from one thread.
class Sampler {
 public:
  Sampler() = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  /// The engine adds `unix_ms` and `sources`.
  virtual Snapshot sample(SourceLog& log) = 0;
};

}  // namespace gputally
