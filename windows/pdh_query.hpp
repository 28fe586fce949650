#pragma once

#include "core/model/snapshot.hpp"
#include "core/support/back_off.hpp"
#include "windows/counters.hpp"

namespace gputally {

/// One PDH query over all of kCounters. A counter that cannot be added is tried again later.
class PdhQuery {
 public:
  struct Output {
    Frame frame;
    Health health;
    std::int64_t misses = 0;  ///< Reads that timed out or would not settle.
  };

  PdhQuery() = default;
  PdhQuery(const PdhQuery&) = delete;
  PdhQuery& operator=(const PdhQuery&) = delete;
  ~PdhQuery();

  Output collect(Nanos now);

 private:
  void add_missing();
  std::uint32_t read(void* counter, std::vector<RawItem>& items);

  void* query_ = nullptr;
  std::array<void*, kCounters.size()> counters_{};
  Health health_;
  BackOff retry_{std::chrono::milliseconds(500), std::chrono::minutes(1)};
  std::vector<std::uint64_t> buffer_;  ///< PDH needs it aligned to 8 bytes.
};

}  // namespace gputally
