#include "core/linux/allocations/device_ids.hpp"
#include "core/linux/allocations/gres_parser.hpp"
#include "core/linux/allocations/job_record.hpp"
#include "core/linux/allocations/kubelet_parsers.hpp"
#include "testing.hpp"

namespace gputally {
namespace {

using Names = std::vector<std::string>;
using testing::refusal;
using testing::sample;

TEST_CASE("Slurm's lists expand, within a limit") {
  CHECK(expand_slurm_list("gpu[08-10,7],head") == Names{"gpu08", "gpu09", "gpu10", "gpu7", "head"});
  CHECK(expand_slurm_list("r[1-2]n[1,3]") == Names{"r1n1", "r1n3", "r2n1", "r2n3"});
  CHECK(expand_slurm_list("gpu[3-1],gpu[x]").empty());
  CHECK(expand_slurm_list("[0-4294967295][0-9]").size() == 65536);
}

TEST_CASE("gres.conf gives one node's GPUs in its own order") {
  const auto gpus = [](std::string_view text) {
    return parse_gres_conf(text, "gpu02", "gpu0/gi1/access 12\ngpu0/gi2/access 21\n");
  };
  CHECK(gpus("# Name=gpu File=/dev/nvidia7\nname=GPU \\\n file=\"/dev/nvidia[2-3]\" # two\n"
             "Name=mps File=/dev/nvidia2\nName=gpu File=/dev/nvidia0") ==
        Names{"nvidia2", "nvidia3", "nvidia0"});
  CHECK(gpus("NodeName=gpu01 Name=gpu File=/dev/nvidia0\n"
             "NodeName=gpu[02-03] Name=gpu File=/dev/dri/renderD129") == Names{"renderD129"});
  CHECK(gpus("Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap[21-22]") ==
        Names{"nvidia0/gi2"});
  CHECK(gpus("AutoDetect=nvml\nName=gpu File=/dev/nvidia1").empty());
  CHECK(gpus("AutoDetect=nvml\nNodeName=gpu02 AutoDetect=off Name=gpu File=/dev/nvidia1") ==
        Names{"nvidia1"});
}

TEST_CASE("A job's record reads back, and no part of one does") {
  const std::string text = to_text({.job_id = "5", .gpus = {"#0", "nvidia2"}, .from = Nanos{7}});
  const JobRecord record = parse_job_record(text);
  CHECK(record.gpus == Names{"#0", "nvidia2"});
  CHECK(record.from == Nanos{7});
  CHECK(!record.until);
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    CHECK(!refusal([&] { parse_job_record(text.substr(0, size)); }).empty());
  }
  CHECK(!refusal([] { parse_job_record(R"({"gputally_job":2,"job_id":"5"})"); }).empty());
}

TEST_CASE("The kubelet's checkpoint has had two shapes") {
  const auto with_ids = [](const std::string& ids) {
    return parse_device_checkpoint(
        R"({"Data":{"PodDeviceEntries":[{"PodUID":"u","ContainerName":"c","DeviceIDs":)" + ids +
        "}]}}");
  };
  CHECK(with_ids(R"(["a","b"])").at(0).ids == Names{"a", "b"});
  CHECK(with_ids(R"({"-1":["a"],"0":null,"1":["b"]})").at(0).ids == Names{"a", "b"});
  CHECK(with_ids("null").at(0).ids.empty());
  for (const char* odd : {"5", "[5]", R"({"0":[{}]})", "["}) {
    CHECK(!refusal([&] { with_ids(odd); }).empty());
  }
  CHECK(parse_dra_state(R"({"Data":"{\"ClaimInfoStateList\":null}"})").empty());
  CHECK(!refusal([] { parse_dra_state(R"({"Data":{}})"); }).empty());
}

TEST_CASE("A scheduler's id names a GPU, a MIG instance or nothing") {
  std::vector<DeviceSample> devices{{.gpu = "GPU-b"}, {.gpu = "GPU-a"}, {.gpu = "amdgpu_xcp.2"}};
  devices[0].vendor = devices[1].vendor = "nvidia";
  devices[0].pci_address = "0000:af:00.0";
  devices[1].pci_address = "0000:3b:00.0";
  devices[0].node = "nvidia0";
  devices[1].partitions = {{.id = "1"}, {.id = "2"}};
  devices[1].partitions[1].uuids = {"MIG-x"};
  const auto [id, expected] = GENERATE(table<std::string, std::string>({
      {"GPU-b::3", "GPU-b/"},
      {"MIG-x::0", "GPU-a/2"},
      {"nvidia0/gi4/vgpu1", "GPU-b/4"},
      {"nvidia0-mig-1g.5gb-0", "GPU-b/"},
      {"0000:af:00.0", "GPU-b/"},
      {"amdgpu_xcp_2", "amdgpu_xcp.2/"},
      {"#1", "GPU-a/2"},
      {"#2", "GPU-b/"},
      {"index1", "GPU-b/"},
      {"#3", ""},
      {"0000:5e:00.2", ""},
      {"card0-1", ""},
      {"", ""},
  }));
  const auto grant = find_grant(id, devices, {});
  CHECK((grant ? grant->gpu + '/' + grant->partition : "") == expected);
}

TEST_CASE("The public samples of the kubelet's files parse", "[.samples]") {
  const auto two = parse_device_checkpoint(sample("allocations/kubelet-checkpoint-two-pods.json"));
  REQUIRE(two.size() == 2);
  CHECK(two[0].ids == Names{"GPU-77a702db-e37f-3a74-d46d-c5713f66058c"});
  CHECK(two[1].pod_uid == "94283d1b-ce5a-4797-bff8-0cf0c7143b2b");
  CHECK(two[1].ids.size() == 2);
  const auto one = parse_device_checkpoint(sample("allocations/kubelet-checkpoint-no-numa.json"));
  CHECK(one.at(0).container == "check");
  CHECK(one.at(0).ids == Names{"tegra"});
  const auto claims = parse_dra_state(sample("allocations/dra_manager_state.json"));
  CHECK(claims.at(0).pod_uid == "139cdb46-f989-4f17-9561-ca10cfb509a6");
  CHECK(claims.at(0).ids.empty());
}

}  // namespace
}  // namespace gputally
