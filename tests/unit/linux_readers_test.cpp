// Each Linux reader on a tree of files, with no privileges.

#include <thread>

#include "core/linux/linux_sampler.hpp"
#include "core/linux/snapshot_parts.hpp"
#include "scratch_tree.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

using namespace std::chrono_literals;

constexpr const char* kAmd = "DRIVER=amdgpu\nPCI_ID=1002:744C\nPCI_SLOT_NAME=0000:03:00.0\n";
constexpr const char* kService = "0::/system.slice/train.service\n";

Task task_in(std::uint32_t pid, const std::string& cgroups) {
  return {.key = {pid, Nanos(pid)},
          .cgroups = std::make_shared<Membership>(parse_membership(cgroups, {"/"})),
          .comm = "python",
          .uid = 1000};
}

GpuNodes find_gpus(const ScratchTree& tree) {
  return DevicesReader(tree.host()->root, {}, 20s).read().value.value();
}

TEST_CASE("a display controller and a spare partition are not GPUs") {
  const ScratchTree tree;
  tree.add_drm_device("0000:02:00.0", "DRIVER=ast\n", {"card0"});
  tree.add_drm_device("0000:03:00.0", kAmd, {"card1", "renderD128"});
  tree.add_drm_device("amdgpu_xcp_0", "", {"card2", "renderD129"});
  tree.add_drm_device("amdgpu_xcp.1", "", {"card3", "renderD130"});
  tree.write("sys/class/kfd/kfd/topology/nodes/2/gpu_id", "77\n");
  tree.write("sys/class/kfd/kfd/topology/nodes/2/properties", "drm_render_minor 130\n");
  const GpuNodes nodes = find_gpus(tree);
  std::set<std::string> working;
  for (const Gpu& gpu : nodes.gpus) {
    if (gpu.can_work) working.insert(gpu.id + ' ' + gpu.node);
  }
  CHECK(working == std::set<std::string>{"0000:03:00.0 renderD128", "amdgpu_xcp.1 renderD130"});
  CHECK(nodes.kfd_major == 240U);
}

TEST_CASE("the DRM reader gives a device's sensors and its holders' clients") {
  const ScratchTree tree;
  tree.add_drm_device("0000:03:00.0", kAmd, {"renderD128"});
  tree.write("sys/devices/0000:03:00.0/hwmon/hwmon0/temp1_input", "511000\n");
  tree.write("sys/devices/0000:03:00.0/hwmon/hwmon0/power1_input", "90000000\n");
  tree.write("proc/7/fdinfo/3", "drm-driver:\tamdgpu\ndrm-client-id:\t5\ndrm-engine-enc:\t9 ns\n");
  DrmReader reader(tree.host()->root, 20s);
  const auto read = reader.read(find_gpus(tree), {{{7, {}}, false, {{3, {kDrmMajor, 128}}}}});
  const Readings& figures = read.value->devices.at(0).readings;
  CHECK(figures.get(metric("power_watts")) == 90000000);
  CHECK_FALSE(figures.get(metric("temperature_celsius")));
  CHECK(read.dropped == 1);
  CHECK(read.value->clients.at(0).engines.at(0).type == "codec");
  CHECK(reader.read({}, {}).health.cause == Cause::NoDevice);
}

TEST_CASE("the /proc reader lists a watched process, and once more when it has gone") {
  const ScratchTree tree;
  for (const std::string pid : {"7", "8"}) {
    tree.write("proc/" + pid + "/stat",
               pid + " (job) S 1 1 1 0 -1 0 0 0 0 0 150 50 0 0 20 0 1 0 9 4096 25 0\n");
    tree.write("proc/" + pid + "/status", "Uid:\t1000\t1000\n");
    tree.write("proc/" + pid + "/cgroup", pid == "7" ? kService : "0::/other\n");
  }
  ProcReader reader(tree.host(), {"train"}, true);
  const GpuNodes nodes;
  const auto read = [&] { return reader.read({nodes}).value->tasks; };
  const Task& task = *read().at(0);
  CHECK((task.key.pid == 7 && task.comm == "job" && task.uid == 1000U && task.covered()));
  CHECK(task.readings.get(metric("cpu_seconds_total")) == 2'000'000'000);
  std::filesystem::remove_all(tree.path() + "/proc/7");
  CHECK(read().at(0)->exited);
  CHECK(read().empty());
}

TEST_CASE("every task comes back from the identity reader with an owner, and follows its changes") {
  const ScratchTree tree;
  tree.write("etc/passwd", "user1:x:1000:1000::/home/user1:/bin/sh\n");
  tree.write("proc/7/cmdline", std::string("torchrun\0train.py\0", 18));
  Task task = task_in(7, "0::/\n");
  IdentityReader reader(tree.host(), {}, 20s);
  const auto identity = [&] { return reader.read({{&task}}).value->at(0).identity; };
  const auto first = identity();
  CHECK((first->owner->name == "user1/python" && first->framework == "pytorch"));
  CHECK(identity() == first);
  task.cgroups = task_in(7, kService).cgroups;
  CHECK(identity()->owner->name == "train.service");
}

TEST_CASE("cgroup and network figures go to the owner of their tasks, once") {
  const ScratchTree tree;
  tree.write("sys/fs/cgroup/system.slice/train.service/memory.current", "8192\n");
  tree.write("proc/7/net/dev", "eth0: 30 0 0 0 0 0 0 0 40 0\n");
  Task first = task_in(7, kService);
  first.network_namespace = 55;
  first.listeners = {{.inode = 9, .queue = 2}};
  Task second = first;
  second.key = {8, Nanos(8)};
  second.listeners.clear();
  const TaskList tasks{{&first, &second}};
  const auto host = tree.host();
  std::map<std::string, std::int64_t> sums;
  for (const GroupSample& group :
       group_samples(*IdentityReader(host, {}, 20s).read(tasks).value,
                     *CgroupReader(host).read(tasks).value, *NetReader(host).read(tasks).value)) {
    CHECK(group.owner.text().ends_with(" train.service"));
    for (const auto& [id, value] : group.readings) sums[std::string(info(id).name)] += value;
  }
  CHECK(sums == decltype(sums){{"memory_bytes", 8192},
                               {"network_rx_bytes_total", 30},
                               {"network_tx_bytes_total", 40},
                               {"accept_queue", 2}});
}

/// Stands for eBPF, and notes when it was read.
struct TimedTracing : TracingReader {
  Nanos at{};

  Read<TaskList> read(const TaskQuery& /*query*/) override {
    return {TaskList{}, at = monotonic_now()};
  }
  [[nodiscard]] bool in_use() const override { return true; }
};

/// Makes each reader slow.
struct SlowLog : SourceLog {
  std::string sources;

  void begin(std::string_view source) override { sources.append(source).append(" "); }
  void end(const Health& /*health*/, std::int64_t /*dropped*/) override {
    std::this_thread::sleep_for(1ms);
  }
};

TEST_CASE("a snapshot has the time at which its tasks were read") {
  const ScratchTree tree;
  tree.write("release", "");
  auto tracing = std::make_unique<TimedTracing>();
  const TimedTracing& timed = *tracing;
  LinuxSampler sampler(tree.host(), std::move(tracing),
                       {.root = tree.path(), .release_file = "release"});
  SlowLog log;
  const Nanos time = sampler.sample(log).time;
  CHECK(time == timed.at);
  CHECK(log.sources == "devices nvml bpf proc cgroup net drm identity allocations holders ");
}

}  // namespace
}  // namespace gputally::testing
