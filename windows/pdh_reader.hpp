#pragma once

#include <memory>

#include "core/model/sampler.hpp"

namespace gputally {

/// Reads every WDDM adapter and its clients from the performance counters.
class PdhReader {
 public:
  static constexpr std::string_view kSource = "pdh";

  explicit PdhReader(Nanos deadline);

  Read<GpuReading> read();

 private:
  struct Counters;

  Nanos deadline_;
  std::shared_ptr<Counters> counters_;
  DeadlineWorker<Read<GpuReading>> worker_;
};

}  // namespace gputally
