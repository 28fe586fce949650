#include "gate.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "files.hpp"

namespace gputally::standin {
namespace {

using nvml::Code;
using nvml::Device;

constexpr std::uintptr_t kSlots = kMostInstances + 1;
constexpr std::uint64_t kLeakedBytesPerCall = 16U << 20U;
/// A product that lets the leak go on must fail its test without exhausting the machine.
constexpr std::uint64_t kMostLeakedBytes = 1U << 30U;
constexpr int kLeakedDescriptorsPerCall = 32;

struct State {
  std::mutex mutex;
  int users = 0;
  int node = -1;
  std::condition_variable turn_over;
  std::uint64_t next_ticket = 0;
  std::uint64_t served_ticket = 0;
  std::atomic<std::uint64_t> draws = 0;
  std::atomic<std::uint64_t> leaked_bytes = 0;
  std::atomic<void*> last_leak = nullptr;
};

State& state() {
  // It is never destroyed, since other threads may be in a call while the process exits.
  static State& instance = *new State;
  return instance;
}

/// The driver's one lock, for which calls wait in the order of their coming.
class Turn {
 public:
  Turn() {
    std::unique_lock lock(state().mutex);
    const std::uint64_t ticket = state().next_ticket++;
    state().turn_over.wait(lock, [&] { return state().served_ticket == ticket; });
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(state().mutex);
    ++state().served_ticket;
    state().turn_over.notify_all();
  }
};

struct Call {
  std::string name;
  Device device = nullptr;

  /// The sets of faults that bear on the call, the narrowest first.
  [[nodiscard]] std::vector<const Faults*> faults(const Scenario& scenario) const {
    std::vector<const Faults*> sets;
    if (const Gpu* gpu = find_gpu(scenario, device)) {
      sets.push_back(&gpu->faults);
      if (gpu->is_instance) sets.push_back(&scenario.gpus[index_of(device)].faults);
    }
    sets.push_back(&scenario.faults);
    return sets;
  }

  /// The value for the call's own name, else for its family, else for all calls on a GPU, else 0.
  [[nodiscard]] double in(const ByCall& values) const {
    if (values.empty()) return 0;
    const std::string family = name.substr(0, name.find(':'));
    for (const std::string& key : {name, family, device != nullptr ? "*" : name}) {
      if (const auto found = values.find(key); found != values.end()) return found->second;
    }
    return 0;
  }
};

void sleep_ms(double milliseconds) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

void crash(const std::string& how, const Scenario& scenario) {
  if (how == "segv") {
    volatile int* volatile nowhere = nullptr;
    *nowhere = 0;
  } else if (how == "abort") {
    std::abort();
  } else if (how == "exit") {
    std::exit(1);  // NOLINT(concurrency-mt-unsafe): that is the fault being played.
  } else if (how == "leak") {
    const std::uint64_t bytes = scenario.number("leak_bytes", kLeakedBytesPerCall);
    if ((state().leaked_bytes += bytes) > kMostLeakedBytes) return;
    if (void* block = std::malloc(bytes)) state().last_leak = std::memset(block, 1, bytes);
  } else if (how == "leak_descriptors") {
    for (int i = 0; i < kLeakedDescriptorsPerCall; ++i) ::open(scenario_path().c_str(), O_RDONLY);
  }
}

/// Crashes, waits and hangs as the scenario says, and gives the scenario as it is by then.
std::shared_ptr<const Scenario> hold_up(const Call& call,
                                        std::shared_ptr<const Scenario> scenario) {
  std::optional<Turn> turn;
  if (call.device != nullptr && scenario->flag("one_lock")) turn.emplace();
  double delay = call.name == "init" ? static_cast<double>(scenario->number("init_ms")) : 0;
  for (const Faults* faults : call.faults(*scenario)) {
    if (call.in(faults->crash_in) != 0) crash(faults->crash, *scenario);
    delay += call.in(faults->delay_ms);
  }
  if (delay > 0) {
    sleep_ms(delay);
    scenario = current_scenario();
  }
  const auto hangs = [&](const Faults* faults) { return call.in(faults->hang) != 0; };
  while (std::ranges::any_of(call.faults(*scenario), hangs)) {
    sleep_ms(50);
    scenario = current_scenario();
  }
  return scenario;
}

Code refusal(const Call& call, const Scenario& scenario) {
  const std::vector<const Faults*> sets = call.faults(scenario);
  for (const Faults* faults : sets) {
    if (call.device != nullptr && faults->code != 0) return static_cast<Code>(faults->code);
    // A partitioned GPU can refuse a call that its instances answer.
    const bool is_parents = faults != sets.front() && faults != sets.back();
    const auto code = static_cast<int>(call.in(faults->codes));
    if (code != 0 && !is_parents) return static_cast<Code>(code);
    const double chance = call.in(faults->flaky);
    if (chance > 0 && draw(scenario.number("seed"), state().draws++) < chance) {
      return static_cast<Code>(faults->flaky_code);
    }
  }
  return Code::Success;
}

bool is_initialised(const Scenario& scenario) {
  const std::scoped_lock lock(state().mutex);
  return state().users > 0 && !scenario.flag("init");
}

}  // namespace

Device handle_of(std::size_t index, std::size_t slot) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
  return reinterpret_cast<Device>((index + 1) * kSlots + slot);
}

std::size_t index_of(Device device) {
  return reinterpret_cast<std::uintptr_t>(device) / kSlots - 1;
}

const Gpu* find_gpu(const Scenario& scenario, Device device) {
  if (index_of(device) >= scenario.gpus.size()) return nullptr;
  const Gpu& whole = scenario.gpus[index_of(device)];
  const std::size_t slot = reinterpret_cast<std::uintptr_t>(device) % kSlots;
  if (slot == 0) return &whole;
  return slot <= whole.instances.size() ? &whole.instances[slot - 1] : nullptr;
}

Code initialise() {
  const Call call{"init"};
  append_line(".pids", std::to_string(::getpid()));
  append_line(".calls", call.name);
  const auto scenario = hold_up(call, current_scenario());
  if (const std::string banner = scenario->text("banner"); !banner.empty()) {
    std::puts(banner.c_str());
    std::fflush(stdout);
  }
  if (scenario->flag("init")) return static_cast<Code>(scenario->number("init"));
  if (const Code code = refusal(call, *scenario); code != Code::Success) return code;
  const std::scoped_lock lock(state().mutex);
  if (state().users++ == 0) state().node = ::open((scenario_path() + ".node").c_str(), O_RDONLY);
  return Code::Success;
}

Code shut_down() {
  const Call call{"shutdown"};
  append_line(".calls", call.name);
  hold_up(call, current_scenario());
  const std::scoped_lock lock(state().mutex);
  if (state().users == 0) return Code::Uninitialized;
  if (--state().users == 0 && state().node >= 0) ::close(state().node);
  return Code::Success;
}

Code on_library(const std::string& call, const std::function<Code(const Scenario&)>& answer) {
  const auto scenario = hold_up({call}, current_scenario());
  if (!is_initialised(*scenario)) return Code::Uninitialized;
  const Code code = refusal({call}, *scenario);
  return code != Code::Success ? code : answer(*scenario);
}

Code on_device(Device device, const std::string& call,
               const std::function<Code(const Scenario&, const Gpu&)>& answer) {
  auto scenario = current_scenario();
  const Gpu* gpu = find_gpu(*scenario, device);
  append_line(".calls", call + ' ' + (gpu != nullptr ? gpu->text("uuid") : "none"));
  scenario = hold_up({call, device}, scenario);
  if (!is_initialised(*scenario)) return Code::Uninitialized;
  gpu = find_gpu(*scenario, device);
  if (gpu == nullptr) return Code::InvalidArgument;
  if (const Code code = refusal({call, device}, *scenario); code != Code::Success) return code;
  if (gpu->flag("unsupported") && call != "handle" && call != "uuid" && call != "name") {
    return Code::NotSupported;
  }
  return answer(*scenario, *gpu);
}

}  // namespace gputally::standin
