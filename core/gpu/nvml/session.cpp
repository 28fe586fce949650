#include "core/gpu/nvml/session.hpp"

#include <algorithm>

namespace gputally::nvml {
namespace {

using std::chrono::seconds;

constexpr Nanos kFirstRetry = std::chrono::milliseconds(250);
constexpr Nanos kLongestRetry = seconds(10);
/// How often to start afresh while every GPU is down, in case they have been reset.
constexpr Nanos kLostRetry = seconds(60);
constexpr unsigned kMostGpus = 256;
constexpr int kMostEventsAtOnce = 256;
constexpr std::size_t kMostXidCodes = 256;

Health explain(Code code) {
  switch (code) {
    case Code::DriverNotLoaded:
      return {Status::Absent, "the NVIDIA kernel module is not loaded"};
    case Code::VersionMismatch:
      return {Status::Failed,
              "NVML and the NVIDIA kernel module differ in version, as after a driver upgrade: "
              "reload the module; gputally keeps trying"};
    case Code::NoPermission:
    case Code::OperatingSystem:
      return {Status::Denied, "grant this user and its cgroup access to /dev/nvidia*"};
    default:
      return {Status::Failed, "NVML answers with code " + std::to_string(static_cast<int>(code))};
  }
}

}  // namespace

void Session::attach(Device handle) {
  DeviceReader reader(*library_, handle);
  DeviceSample identity = reader.identify();
  if (identity.gpu.empty()) return;
  // It may have been known by its address alone, or have replaced another card.
  std::erase_if(gpus_, [&](const auto& entry) {
    return !entry.second.reader && entry.first != identity.gpu && !identity.pci_address.empty() &&
           entry.second.identity.pci_address == identity.pci_address;
  });
  Known& known = gpus_[identity.gpu];
  identity.xids = std::move(known.identity.xids);
  known.identity = std::move(identity);
  known.reader.emplace(std::move(reader));
  known.logs_xids = events_ != nullptr && library_->call({"nvmlDeviceRegisterEvents"}, handle,
                                                         kXidEvent, events_) == Code::Success;
}

Health Session::open(const std::vector<std::string>& only) {
  std::string why;
  library_ = Library::load(why);
  if (!library_) return {Status::Absent, why};
  if (const Code code = library_->call({"nvmlInit_v2", "nvmlInit"}); code != Code::Success) {
    library_.reset();  // After an upgrade, only a fresh load finds the library that fits.
    return explain(code);
  }
  if (library_->call({"nvmlEventSetCreate"}, &events_) != Code::Success) events_ = nullptr;

  // Taking a GPU's handle opens it, so sleeping GPUs must not even be enumerated.
  auto count = static_cast<unsigned>(only.size());
  Code refusal = Code::Success;
  if (only.empty())
    refusal = library_->call({"nvmlDeviceGetCount_v2", "nvmlDeviceGetCount"}, &count);
  for (unsigned i = 0; i < std::min(count, kMostGpus); ++i) {
    Device handle = nullptr;
    const Code code =
        only.empty()
            ? library_->call({"nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex"}, i,
                             &handle)
            : library_->call({"nvmlDeviceGetHandleByPciBusId_v2"}, only[i].c_str(), &handle);
    if (code == Code::Success) {
      attach(handle);
    } else {
      refusal = code;
    }
  }
  refusal_ = refusal;
  if (refusal == Code::Success || refusal == Code::GpuIsLost) return {};
  const bool any =
      std::ranges::any_of(gpus_, [](const auto& gpu) { return gpu.second.reader.has_value(); });
  if (!any) close();
  return explain(refusal);
}

void Session::close() {
  if (!library_) return;
  for (auto& [id, gpu] : gpus_) gpu.reader.reset();
  if (events_ != nullptr) library_->call({"nvmlEventSetFree"}, events_);
  events_ = nullptr;
  library_->call({"nvmlShutdown"});
  library_.reset();
}

void Session::take_events() {
  const auto wall_time = std::chrono::system_clock::now().time_since_epoch() / seconds(1);
  for (int i = 0; events_ != nullptr && i < kMostEventsAtOnce; ++i) {
    Event event{};
    if (library_->call({"nvmlEventSetWait_v2", "nvmlEventSetWait"}, events_, &event, 0U) !=
        Code::Success) {
      return;
    }
    for (auto& [id, gpu] : gpus_) {
      auto& xids = gpu.identity.xids;
      const bool ours = gpu.reader && gpu.reader->handle() == event.device;
      if (!ours || event.type != kXidEvent || xids.size() >= kMostXidCodes) continue;
      XidSample& xid = xids[static_cast<std::int64_t>(event.data)];
      xid = {xid.count + 1, wall_time};
    }
  }
}

bool Session::prepare(const Outlook& outlook, Nanos now) {
  std::vector<std::string> alone;
  std::vector<std::string> awake;
  for (const Outlook::Gpu& gpu : outlook.gpus)
    (gpu.leave_alone ? alone : awake).push_back(gpu.pci_address);
  const bool all_asleep = !alone.empty() && awake.empty();
  if (alone != left_alone_ || !outlook.released_by.empty()) {
    close();
    next_attempt_ = back_off_ = {};
  }
  left_alone_ = alone;
  if (!outlook.released_by.empty() || all_asleep) {
    health_ = all_asleep ? Health{}
                         : Health{Status::Absent,
                                  "the driver is let go while " + outlook.released_by + " exists"};
    return false;
  }
  if (!library_ && now >= next_attempt_) {
    health_ = open(alone.empty() ? alone : awake);
    back_off_ = library_ ? Nanos{} : std::clamp(back_off_ * 2, kFirstRetry, kLongestRetry);
    next_attempt_ = now + (library_ ? kLostRetry : back_off_);
  }
  return library_ != nullptr;
}

void Session::add_unnamed(const Outlook& outlook) {
  // Without such a refusal, a GPU that NVML leaves out may only be hidden from this container.
  if (refusal_ != Code::GpuIsLost && refusal_ != Code::Unknown) return;
  for (const Outlook::Gpu& gpu : outlook.gpus) {
    const bool known = std::ranges::any_of(gpus_, [&](const auto& entry) {
      return entry.second.identity.pci_address == gpu.pci_address;
    });
    if (known) continue;
    gpus_[gpu.id].identity = {
        .gpu = gpu.id, .vendor = "nvidia", .driver = "nvidia", .pci_address = gpu.pci_address};
  }
}

Reading Session::read(const Outlook& outlook, Nanos now) {
  Reading reading;
  const bool open = prepare(outlook, now);
  if (open) {
    add_unnamed(outlook);
    take_events();
  }
  const bool closed_to_us = explain(refusal_).status == Status::Denied;
  bool restart = false;
  bool all_down = !gpus_.empty();
  for (auto& [id, gpu] : gpus_) {
    DeviceSample& device = reading.devices.emplace_back(gpu.identity);
    if (gpu.reader) {
      if (gpu.reader->read_device(device) && !outlook.devices_only) {
        gpu.reader->read_clients(device, now, reading);
      }
      restart = restart || gpu.reader->needs_restart();
    } else if (open && !closed_to_us && std::ranges::count(left_alone_, device.pci_address) == 0) {
      device.readings.set(metric("up"), 0);
    }
    all_down = all_down && device.readings.get(metric("up")) == 0;
    if (!gpu.reader || !gpu.logs_xids) continue;
    device.readings.set(metric("xids_total"), 0);
    for (const auto& [code, xid] : device.xids)
      device.readings.add(metric("xids_total"), xid.count);
  }
  if (restart) {
    health_ = {Status::Failed, "NVML has lost the NVIDIA driver; gputally keeps trying"};
    next_attempt_ = now;
  }
  // Starting afresh would cost the healthy GPUs' holders their idle times.
  if (restart || (all_down && now >= next_attempt_)) close();
  reading.health = health_;
  return reading;
}

}  // namespace gputally::nvml
