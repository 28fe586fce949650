#include "core/linux/allocations/job_record.hpp"

#include "core/codec/json_codec.hpp"

namespace gputally {
namespace codec {

constexpr auto members(Of<JobRecord> /*tag*/) {
  using T = JobRecord;
  return all_members(must("gputally_job", &T::version), must("job_id", &T::job_id),
                     may("sluid", &T::sluid), may("user", &T::user), may("account", &T::account),
                     may("partition", &T::partition), may("gpus", &T::gpus),
                     may("boot_id", &T::boot_id), may("from_ns", &T::from),
                     may("until_ns", &T::until));
}

}  // namespace codec

std::string to_text(const JobRecord& record) {
  return codec::Writer::write(record).dump() + '\n';
}

JobRecord parse_job_record(std::string_view text) {
  constexpr std::size_t kMostValues = 4096;
  auto record = codec::Reader::as<JobRecord>(codec::parse_json(text, kMostValues));
  codec::expect(record.version == 1, "a job record of version 1");
  return record;
}

}  // namespace gputally
