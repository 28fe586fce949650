#pragma once

#include "core/linux/allocations/job_record.hpp"
#include "core/linux/allocations/query.hpp"

namespace gputally {

/// Reads the records that `gputally slurm prolog` and `epilog` keep.
class SlurmReader {
 public:
  void read(const AllocationQuery& query, AllocationRecords& found);

 private:
  struct Job {
    JobRecord record;
    std::shared_ptr<const Owner> owner;
    Nanos last_seen{};  ///< When it last had a cgroup, or else its Prolog ran.
    bool has_cgroup = false;
    bool had_extern_step = false;
    bool has_read_environment = false;
  };

  static void look_at(const AllocationQuery& query, Job& job, Nanos now);
  [[nodiscard]] bool has_expired(const Job& job, Nanos now) const;

  std::map<std::string, Job> jobs_;  ///< By the name of the file.
  std::optional<std::string> boot_id_;
};

}  // namespace gputally
