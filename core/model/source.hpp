#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/model/snapshot.hpp"

namespace gputally {

/// One way of learning about the host. The engine calls its sources in order, from one thread.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Adds what it can read now to `snapshot`, which has its time and the earlier sources' part.
  /// Whatever may hang belongs on a Worker. An exception counts as Status::Failed.
  virtual Health collect(Snapshot& snapshot) = 0;

  /// How much input it has had to pass over so far.
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 protected:
  void drop(std::int64_t count = 1) { dropped_ += count; }

 private:
  std::int64_t dropped_ = 0;
};

using Sources = std::vector<std::unique_ptr<Source>>;

}  // namespace gputally
