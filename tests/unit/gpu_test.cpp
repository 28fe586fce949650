// The merge of devices, the letting go of GPUs, and the parent's side of NVML.

#include "core/gpu/gpu_merger.hpp"
#include "core/gpu/nvml/connection.hpp"
#include "core/gpu/nvml/known_gpus.hpp"
#include "core/gpu/sleep_policy.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

using namespace std::chrono_literals;

GpuNodes two_nvidia_gpus() {
  GpuNodes nodes;
  for (const std::uint32_t minor : {0U, 1U}) {
    const std::string address = "0000:0" + std::to_string(minor) + ":00.0";
    nodes.gpus.push_back({.family = Gpu::Family::Nvidia,
                          .id = address,
                          .vendor = "nvidia",
                          .pci_address = address,
                          .node = "nvidia" + std::to_string(minor),
                          .nodes = {{kNvidiaMajor, minor}}});
  }
  return nodes;
}

TEST_CASE(
    "a GPU is one device under its best name, and keeps its holder while its driver is silent") {
  const GpuNodes nodes = two_nvidia_gpus();
  const std::vector<Holder> holders{
      {{7, {}}, false, {{3, {kNvidiaMajor, 0}}, {4, {kNvidiaMajor, 1}}}}};
  Read<GpuReading> nvml{
      GpuReading{{{.gpu = "GPU-a", .pci_address = "0000:00:00.0", .lists_clients = true},
                  {.gpu = "GPU-b", .pci_address = "0000:01:00.0", .lists_clients = true}},
                 {{"GPU-b", "7", 7}}}};
  nvml.value->devices[0].readings.set(metric("up"), 0);
  nvml.value->devices[1].readings.set(metric("up"), 1);
  GpuMerger merger;
  for (const bool silent : {false, true}) {
    if (silent) nvml.value.reset();
    const GpuReading merged = *merger.read(nodes, {&nvml}, holders).value;
    REQUIRE((merged.devices.size() == 2 && merged.clients.size() == 1));
    CHECK((merged.devices[1].gpu == "GPU-b" && merged.devices[1].node == "nvidia1"));
    CHECK(merged.clients[0].gpu == "GPU-b");
    CHECK(merged.devices[0].readings.get(metric("up")) == 0);
    CHECK(merged.devices[1].readings.get(metric("up")).has_value() == !silent);
  }
}

TEST_CASE("the later driver's clients replace the earlier one's only where it has any to tell") {
  const Read<GpuReading> nvml{GpuReading{
      {{.gpu = "GPU-a", .pci_address = "1", .lists_clients = true}}, {{"GPU-a", "7", 7}}}};
  const bool has_counters = GENERATE(true, false);
  const Read<GpuReading> pdh{
      GpuReading{{{.gpu = "1", .pci_address = "1", .lists_clients = has_counters}}}};
  const GpuReading merged = *GpuMerger().read({}, {&nvml, &pdh}, {}).value;
  CHECK((merged.devices.at(0).gpu == "GPU-a" && !merged.devices[0].hides_clients));
  CHECK(merged.clients.size() == (has_counters ? 0 : 1));
}

TEST_CASE("a client of another vendor's GPU still holds the NVIDIA node that it has open") {
  const Read<GpuReading> drm{GpuReading{{{.gpu = "igpu", .vendor = "intel"}}, {{"igpu", "1", 7}}}};
  const std::vector<Holder> holders{{.key = {7}, .files = {{.device = {kNvidiaMajor, 0}}}}};
  const GpuReading merged = *GpuMerger().read({}, {&drm}, holders).value;
  REQUIRE(merged.clients.size() == 2);
  CHECK((merged.clients[1].gpu == "nvidia0" && merged.clients[1].pid == 7));
}

TEST_CASE("a GPU whose holders are idle is let go, and read again if it does not fall asleep") {
  GpuNodes nodes = two_nvidia_gpus();
  nodes.gpus[0].may_suspend = true;
  GpuReading reading{{nodes.gpus[0].sample()}, {{nodes.gpus[0].id, "7", 7}}};
  SleepPolicy policy;
  Nanos now = 1h;
  // Gives the seconds, of so many, for which the GPU was left alone.
  const auto left_alone = [&](int seconds) {
    int count = 0;
    for (; seconds > 0; --seconds) {
      const GpuNodes marked = policy.apply(nodes, now += 1s);
      REQUIRE_FALSE(marked.gpus[1].leave_alone);
      count += marked.gpus[0].leave_alone ? 1 : 0;
      policy.observe(reading, now);
    }
    return count;
  };
  left_alone(1);
  reading.devices[0].readings.set(metric("utilization_percent"), 5000);
  CHECK(left_alone(100) == 0);
  reading.devices[0].readings.clear();
  CHECK(left_alone(100) == 30);
  CHECK(left_alone(3600) < 200);
  nodes.gpus[0].suspended = true;
  CHECK(left_alone(100) == 100);
  nodes.gpus[0].suspended = false;
  CHECK(left_alone(10) == 0);
}

/// A child that says what it is told to, whatever it is asked.
struct ScriptedChild : nvml::ChildProcess {
  explicit ScriptedChild(std::string all) : text(std::move(all)) {}
  std::string text;

  [[nodiscard]] std::uint32_t pid() const override { return 1; }
  void send(const std::string& /*bytes*/) override {}
  std::optional<std::string> receive(Nanos /*patience*/) override {
    return std::exchange(text, "");
  }
  void kill() override {}
  std::optional<std::string> ending(Nanos /*patience*/) override { return std::nullopt; }
  [[nodiscard]] bool is_stuck_in_kernel() const override { return false; }
};

TEST_CASE("a child's replies are checked like any input") {
  const std::string bad =
      GENERATE(as<std::string>{}, "garbage\n", "{\"gpu\":300,\"xid\":1}\n", "{\"round\":{}}\n",
               "{\"gpu_count\":1}\n", std::string(99, '[') + '\n', std::string(5 << 20, ' '));
  nvml::Connection connection(std::make_unique<ScriptedChild>("{\"gpu_count\":1}\n" + bad), {});
  connection.exchange(20s);
  CHECK(contains(connection.failure().value().reason, "bad reply"));
}

TEST_CASE("a round survives the way from the child") {
  nvml::Round round{.device = {.gpu = "GPU-a"},
                    .clients = {{"GPU-a", "7", 7}},
                    .health = {Status::Denied, Cause::DeviceAccess}};
  round.device.use = {1s, 2s, true};
  round.device.use->shares["sm"] = 0.25;
  const nvml::Round back = *nvml::parse_reply(nvml::to_line({.round = round})).round;
  CHECK((back.device.use->shares.at("sm") == 0.25 && back.clients.at(0).pid == 7));
  CHECK(back.health.cause == Cause::DeviceAccess);
}

TEST_CASE("each client gets its own shares back, and a wrong number of them is refused") {
  const auto client = [](std::uint32_t pid, double sm, double encoder) {
    return ClientSample{.gpu = "GPU-a",
                        .pid = pid,
                        .measured = true,
                        .engines = {{.name = "sm", .type = "sm", .share = sm},
                                    {.name = "encoder", .type = "encoder", .share = encoder}}};
  };
  const nvml::Round round{
      .device = {.gpu = "GPU-a"},
      .clients = {{.gpu = "GPU-a", .pid = 1}, client(2, 0.25, 0), client(3, 0, 0.5)}};
  std::string line = nvml::to_line({.round = round});
  const auto back = nvml::parse_reply(line).round->clients;
  CHECK((back.at(0).engines.empty() && !back.at(0).measured));
  CHECK((back.at(1).engines.at(0).share == 0.25 && back.at(1).engines.at(1).share == 0));
  CHECK((back.at(2).engines.at(1).share == 0.5 && back.at(2).engines.at(1).name == "encoder"));
  line.erase(line.find("0.25,"), 5);
  CHECK_THROWS_WITH(nvml::parse_reply(line), "expected a share for each engine of each client");
}

TEST_CASE("a lost GPU with no name is marked down only where it can be no other") {
  nvml::KnownGpus known;
  known.add({.gpu = "GPU-a", .pci_address = "1"});
  CHECK_FALSE(known.mark_unnamed_lost(1, {"1", "2", "3"}, {"GPU-a"}));
  REQUIRE(known.mark_unnamed_lost(1, {"1", "2"}, {"GPU-a"}));
  known.take_devices();
  CHECK(known.take_devices().at(0).readings.get(metric("up")) == 0);
}

}  // namespace
}  // namespace gputally::testing
