// From a kubelet's files, a job's record, a job map or gres.conf to the GPUs that they name.

#include <stdexcept>

#include "core/linux/allocations/device_ids.hpp"
#include "core/linux/allocations/gres_parser.hpp"
#include "core/linux/allocations/job_map_reader.hpp"
#include "core/linux/allocations/job_record.hpp"
#include "core/linux/allocations/kubelet_parsers.hpp"
#include "fuzzing.hpp"

void gputally::fuzzing::try_input(std::string_view input) {
  std::vector<DeviceSample> devices{{.gpu = "GPU-a"}};
  devices[0].node = "nvidia0";
  const auto look_up = [&](const std::vector<std::string>& ids) {
    for (const std::string& id : ids) {
      const auto grant = find_grant(id, devices, {});
      ensure(!grant || grant->gpu == "GPU-a");
    }
  };
  const std::string_view text = take_until(input, kSeparator);
  look_up(parse_gres_conf(text, "gpu02", input));
  for (const std::string& job : parse_job_map(text)) ensure(!job.empty() && printable(job) == job);
  for (const auto parse : {parse_device_checkpoint, parse_dra_state}) {
    try {
      for (const PodDevices& pod : parse(text)) look_up(pod.ids);
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
  JobRecord record;
  try {
    record = parse_job_record(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  look_up(record.gpus);
  ensure(parse_job_record(to_text(record)).gpus == record.gpus);
}
