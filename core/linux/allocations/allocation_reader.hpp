#pragma once

#include "core/linux/allocations/records.hpp"
#include "core/linux/host/host.hpp"
#include "core/model/sampler.hpp"

namespace gputally {

/// Reads which devices the schedulers have given to which pods and jobs.
class AllocationReader {
 public:
  static constexpr std::string_view kSource = "allocations";

  /// `job_map` is a folder in dcgm-exporter's format. It may be empty.
  AllocationReader(std::shared_ptr<const Host> host, std::string job_map, Nanos deadline);

  Read<AllocationRecords> read();

 private:
  struct Schedulers;

  std::shared_ptr<Schedulers> schedulers_;
  Nanos deadline_;
  std::optional<AllocationRecords> last_;
  Nanos last_at_{};
  DeadlineWorker<AllocationRecords> worker_;
};

}  // namespace gputally
