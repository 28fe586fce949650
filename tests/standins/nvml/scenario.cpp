#include "scenario.hpp"

#include <chrono>
#include <mutex>
#include <nlohmann/json.hpp>

#include "files.hpp"
#include "work_log.hpp"

namespace gputally::standin {
namespace {

using Json = nlohmann::json;

constexpr double kSlicesInGpu = 7;
constexpr std::array<std::pair<const char*, Figure>, 14> kFigures{{
    {"sm", &Load::sm},
    {"memory", &Load::memory},
    {"encoder", &Load::encoder},
    {"decoder", &Load::decoder},
    {"jpeg", &Load::jpeg},
    {"ofa", &Load::ofa},
    {"sm_active", &Load::sm_active},
    {"tensor", &Load::tensor},
    {"dram", &Load::dram},
    {"pcie_sent", &Load::pcie_sent},
    {"pcie_received", &Load::pcie_received},
    {"link_sent", &Load::link_sent},
    {"link_received", &Load::link_received},
    {"milliwatts", &Load::milliwatts},
}};

Json list(const Json& from, const char* key) {
  return from.value(key, Json::array());
}

void read_plain_keys(const Json& from, PlainKeys& to) {
  for (const auto& [key, value] : from.items()) {
    if (value.is_number()) to.numbers[key] = value.get<std::uint64_t>();
    if (value.is_boolean()) to.numbers[key] = value.get<bool>() ? 1 : 0;
    if (value.is_string()) to.texts[key] = value.get<std::string>();
  }
}

/// Takes a number for all calls, a call's name, a list of names, or numbers by name.
ByCall by_call(const Json& value) {
  if (value.is_object()) return value.get<ByCall>();
  if (value.is_number()) return {{"*", value.get<double>()}};
  ByCall named;
  for (const Json& name : value) named[name.get<std::string>()] = 1;
  return named;
}

Faults read_faults(const Json& from) {
  return {.code = from.value("code", 0),
          .codes = by_call(list(from, "codes")),
          .flaky = by_call(list(from, "flaky")),
          .flaky_code = from.value("flaky_code", static_cast<int>(nvml::Code::Unknown)),
          .hang = by_call(list(from, "hang")),
          .delay_ms = by_call(list(from, "delay_ms")),
          .crash = from.value("crash", ""),
          .crash_in = by_call(from.value("crash_in", Json("*")))};
}

Load read_load(const Json& from) {
  const std::string kind = from.value("kind", "");
  Load load{.kind = kind == "floor"   ? Load::Kind::Floor
                    : kind == "claim" ? Load::Kind::Claim
                                      : Load::Kind::Work,
            .pid = from.value("pid", kNobody),
            .from = from.value("from", Micros{0}),
            .until = from.value("until", kForever),
            .period = from.value("period", Micros{0}),
            .burst = from.value("burst", Micros{0})};
  for (const auto& [key, figure] : kFigures) load.*figure = from.value(key, 0.0);
  load.sm_active = from.value("sm_active", load.sm);
  load.dram = from.value("dram", load.memory);
  return load;
}

/// The work of MPS clients runs in their server's context, so the driver names the server.
void name_mps_server(Gpu& gpu) {
  const std::vector<Holder>& contexts = gpu.lists["compute"];
  const auto server = gpu.number("mps_server", contexts.empty() ? kNobody : contexts.front().pid);
  for (const Holder& client : gpu.lists["mps"]) {
    for (Load& load : gpu.model.loads) {
      if (load.pid == client.pid) load.pid = static_cast<unsigned>(server);
    }
  }
}

Gpu read_gpu(const Json& from, const SampledGpu& driver) {
  Gpu gpu{.faults = read_faults(from), .model = driver};
  read_plain_keys(from, gpu);
  for (const char* key : {"compute", "graphics", "mps"}) {
    std::vector<Holder>& holders = gpu.lists[key];
    for (const Json& pair : list(from, key)) {
      holders.push_back(
          {pair[0], pair[1].is_null() ? nvml::kNotAvailable : pair[1].get<std::uint64_t>()});
    }
  }
  for (const Json& bad : list(from, "garbage")) {
    gpu.garbage.push_back({bad["pid"], bad["sm"], bad.value("ahead", Micros{0})});
  }
  for (const Json& load : list(from, "use")) gpu.model.loads.push_back(read_load(load));
  gpu.model.left_out_chance = from.value("left_out", 0.0);
  gpu.model.omits_zero_records = gpu.flag("omits_zero_records");
  gpu.model.utilization_ticks = from.value("utilization_ticks", 1);
  name_mps_server(gpu);
  return gpu;
}

/// The whole GPU lists the instance's processes too, and counts its work by its slices.
void add_instance(Gpu& whole, Gpu instance) {
  const std::size_t number = whole.instances.size() + 1;
  instance.is_instance = true;
  instance.numbers.insert({{"id", number}, {"slices", 1}, {"gpm", whole.number("gpm")}});
  instance.texts.insert({{"uuid", "MIG-" + std::to_string(number) + "-" + whole.text("uuid")},
                         {"name", whole.text("name") + " MIG"}});
  for (auto& [key, holders] : instance.lists) {
    for (Holder& holder : holders) {
      holder.gpu_instance = static_cast<unsigned>(instance.number("id"));
      whole.lists[key].push_back(holder);
    }
  }
  for (Load load : instance.model.loads) {
    for (const Figure figure : {&Load::sm, &Load::sm_active, &Load::tensor, &Load::dram}) {
      load.*figure *= static_cast<double>(instance.number("slices")) / kSlicesInGpu;
    }
    whole.model.loads.push_back(load);
  }
  whole.instances.push_back(std::move(instance));
}

Scenario read_scenario(const Json& from) {
  Scenario scenario{.faults = read_faults(from)};
  read_plain_keys(from, scenario);
  SampledGpu driver{.seed = scenario.number("seed") << 16U};
  if (scenario.text("clock") == "boot") driver.clock_offset = -scenario.booted();
  for (const Json& step : list(from, "clock_steps")) {
    driver.clock_steps.push_back({step[0], step[1]});
  }
  for (const Json& entry : list(from, "gpus")) {
    ++driver.seed;
    Gpu& gpu = scenario.gpus.emplace_back(read_gpu(entry, driver));
    gpu.is_partitioned = entry.contains("mig");
    for (const Json& instance : list(entry, "mig")) add_instance(gpu, read_gpu(instance, driver));
  }
  for (const Json& xid : list(from, "xids")) scenario.xids.push_back({xid[0], xid[1]});
  return scenario;
}

struct Cache {
  std::mutex mutex;
  std::string text;
  Scenario stated;
  WorkLog work;
  std::shared_ptr<const Scenario> scenario;
};

}  // namespace

Micros Scenario::now() const {
  if (flag("now")) return static_cast<Micros>(number("now"));
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

std::shared_ptr<const Scenario> current_scenario() {
  // It is never destroyed, since other threads may be in a call while the process exits.
  static Cache& cache = *new Cache;
  const std::scoped_lock lock(cache.mutex);
  // The text is compared because a file's times are too coarse to show every change.
  std::string text = read_file(scenario_path());
  if (text.empty()) text = cache.scenario ? cache.text : R"({"init": 9})";
  const bool is_restated = text != cache.text;
  if (is_restated) {
    cache.stated = read_scenario(Json::parse(text));
    cache.text = std::move(text);
  }
  if (cache.work.follow() || is_restated) {
    auto scenario = std::make_shared<Scenario>(cache.stated);
    if (!scenario->gpus.empty()) cache.work.add_to(scenario->gpus.front());
    cache.scenario = std::move(scenario);
  }
  return cache.scenario;
}

}  // namespace gputally::standin
