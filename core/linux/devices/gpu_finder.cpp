#include "core/linux/devices/gpu_finder.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "core/gpu/drm/kfd_topology_reader.hpp"
#include "core/linux/devices/pci_ids_parser.hpp"
#include "core/linux/host/capabilities.hpp"
#include "core/linux/host/proc_parsers.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::uint32_t kMiscMajor = 10;

std::optional<DeviceNumber> parse_dev(std::string_view text) {
  const auto major = parse_number<std::uint32_t>(take_until(text, ':'));
  const auto minor = parse_number<std::uint32_t>(text);
  if (!major || !minor) return std::nullopt;
  return DeviceNumber{*major, *minor};
}

bool is_pci_address(std::string_view name) {
  return name.size() >= 12 && name[name.size() - 2] == '.' && name[name.size() - 5] == ':';
}

/// From VCN 4 on, AMD's GPUs have one video ring. These are their PCI ids, for a kernel that does
/// not show the version: the Navi 3 and MI300 families and all since, and the newer APUs.
bool has_vcn_4(std::uint16_t device) {
  constexpr std::array<std::uint16_t, 7> kApus{0x1114, 0x150E, 0x1586, 0x15BF,
                                               0x15C8, 0x1900, 0x1901};
  return (device >= 0x7440 && device < 0x7600) || std::ranges::count(kApus, device) > 0;
}

/// An MI300 registers a platform device for each partition that it could have. Only those that KFD
/// names are in use.
void mark_spare_partitions(const Directory& root, std::vector<Gpu>& gpus) {
  std::optional<std::map<std::int64_t, std::uint32_t>> topology;
  for (Gpu& gpu : gpus) {
    if (!gpu.id.starts_with("amdgpu_xcp")) continue;
    if (!topology) topology = read_kfd_topology(root);
    gpu.vendor = "amd";
    gpu.driver = "amdgpu";
    gpu.can_work = std::ranges::any_of(*topology, [&](const auto& node) {
      return std::ranges::count(gpu.nodes, DeviceNumber{kDrmMajor, node.second}) > 0;
    });
  }
}

}  // namespace

Gpu extra_gpu(const Directory& root, const std::string& path) {
  const auto status = root.status(path.starts_with('/') ? '.' + path : path);
  if (!status || status->type != FileStatus::Type::CharacterDevice) {
    throw std::invalid_argument("device: " + path + ": " +
                                (status ? "not a character device" : status.error().message()));
  }
  return {
      .id = path, .node = std::string(base_name(path)), .nodes = {{status->major, status->minor}}};
}

std::string GpuFinder::pci_database() const {
  const auto own_root = Directory::open("/");
  for (const Directory* root : {root_.get(), own_root ? &*own_root : root_.get()}) {
    for (const char* path : {"usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids"}) {
      if (auto text = root->read(path, kLargeFile)) return std::move(*text);
    }
  }
  return {};
}

bool GpuFinder::is_suspended(const std::string& sysfs) const {
  return root_->read_record(sysfs + "/power/runtime_status").or_empty().starts_with("suspend");
}

Gpu GpuFinder::describe(const std::string& sysfs) {
  Gpu gpu{.family = Gpu::Family::Drm, .sysfs = sysfs, .can_work = false};
  const std::string name(base_name(root_->read_link(sysfs).or_empty()));
  std::string uevent = root_->read_record(sysfs + "/uevent").or_empty();
  gpu.driver = find_keyed(uevent, "DRIVER").value_or("");
  if (gpu.driver.empty()) gpu.driver = base_name(root_->read_link(sysfs + "/driver").or_empty());
  // Before Linux 5.11 a virtio GPU hangs from a virtio device below its PCI device.
  if (name.starts_with("virtio")) uevent = root_->read_record(sysfs + "/../uevent").or_empty();
  gpu.pci_address = find_keyed(uevent, "PCI_SLOT_NAME").value_or(is_pci_address(name) ? name : "");
  gpu.id = gpu.pci_address.empty() ? name : gpu.pci_address;

  std::string_view ids = find_keyed(uevent, "PCI_ID").value_or("");
  const auto pci_id = [&](const char* file) {
    const std::string text = root_->read_record(sysfs + file).or_empty();
    const auto listed = parse_number<std::uint16_t>(take_until(ids, ':'), 16);
    return listed || !text.starts_with("0x") ? listed
                                             : parse_number<std::uint16_t>(text.substr(2), 16);
  };
  const auto vendor = pci_id("/vendor");
  const auto device = pci_id("/device");
  if (vendor && device) {
    PciNames names = find_pci_names(pci_database(), *vendor, *device);
    gpu.vendor = std::move(names.vendor);
    gpu.model = std::move(names.model);
  }
  if (gpu.driver == "amdgpu") {
    const auto vcn = root_->read_number(sysfs + "/ip_discovery/die/0/UVD/0/major");
    gpu.has_unified_video = vcn ? *vcn >= 4 : has_vcn_4(device.value_or(0));
  }
  if (gpu.driver == "nvidia") gpu.family = Gpu::Family::Nvidia;
  return gpu;
}

void GpuFinder::add_nvidia(std::vector<Gpu>& gpus) {
  const std::string folder = "proc/driver/nvidia/gpus/";
  for (const std::string& address : root_->list(folder).or_empty()) {
    Gpu& gpu = known_[address] = known_before_[address];
    if (gpu.id.empty()) {
      gpu = {.family = Gpu::Family::Nvidia,
             .id = address,
             .vendor = "nvidia",
             .driver = "nvidia",
             .pci_address = address,
             .sysfs = "sys/bus/pci/devices/" + address};
    }
    // Reading this file can wake the GPU, so it is read once. The UUID shows only after the GPU
    // has been opened; until NVML gives it, the address serves.
    if (gpu.nodes.empty() && !is_suspended(gpu.sysfs)) {
      const std::string text = root_->read(folder + address + "/information").or_empty();
      const std::string_view uuid = find_keyed(text, "GPU UUID").value_or("");
      if (uuid.starts_with("GPU-") && !contains(uuid, "?")) gpu.id = uuid;
      gpu.model = find_keyed(text, "Model").value_or("");
      const std::string power = root_->read(folder + address + "/power").or_empty();
      gpu.may_suspend = find_keyed(power, "Runtime D3 status").value_or("").starts_with("Enabled");
      if (const auto minor = find_keyed_number(text, "Device Minor")) {
        gpu.nodes = {{kNvidiaMajor, static_cast<std::uint32_t>(*minor)}};
        gpu.node = "nvidia" + std::to_string(*minor);
      }
    }
    gpus.push_back(gpu);
  }
}

void GpuFinder::add_drm_node(const std::string& node, std::vector<Gpu>& gpus) {
  const auto number = parse_dev(root_->read_record(node + "/dev").or_empty());
  if (!number) return;
  const std::string sysfs = node + "/device";
  const std::string key = sysfs + root_->read_link(sysfs).or_empty();
  const auto before = known_before_.find(key);
  Gpu& found = known_[key] = before != known_before_.end() ? before->second : describe(sysfs);
  if (found.id.empty()) found.id = base_name(node);

  auto same = std::ranges::find_if(
      gpus, [&](const Gpu& gpu) { return gpu.id == found.id || gpu.pci_address == found.id; });
  if (same == gpus.end()) same = gpus.insert(same, found);
  same->nodes.push_back(*number);
  if (base_name(node).starts_with("card")) {
    same->card = node;
  } else {
    // A device with a card node alone is a display controller.
    same->can_work = true;
    if (same->family == Gpu::Family::Drm) same->node = base_name(node);
  }
}

GpuNodes GpuFinder::find() {
  known_before_ = std::exchange(known_, {});
  GpuNodes nodes;
  add_nvidia(nodes.gpus);
  for (const std::string folder : {"sys/class/drm/", "sys/class/accel/"}) {
    for (const std::string& name : root_->list(folder).or_empty()) {
      // Connectors, such as card0-DP-1, are not nodes.
      if (!contains(name, "-")) add_drm_node(folder + name, nodes.gpus);
    }
  }
  mark_spare_partitions(*root_, nodes.gpus);
  for (Gpu& gpu : nodes.gpus) {
    if (!gpu.can_work) continue;
    gpu.suspended = is_suspended(gpu.sysfs);
    // Many GPUs are allowed to suspend and never do. Those may be polled at will.
    const bool allowed =
        root_->read_record(gpu.sysfs + "/power/control").or_empty().starts_with("auto");
    const bool able =
        gpu.may_suspend ||
        root_->read_number(gpu.sysfs + "/power/runtime_suspended_time").or_empty() > 0;
    gpu.may_suspend = gpu.suspended || (allowed && able);
  }

  const std::string devices = root_->read("proc/devices").or_empty();
  nodes.kfd_major = parse_device_number(devices, "kfd");
  for (const auto major : {nodes.kfd_major, parse_device_number(devices, "nvidia-uvm")}) {
    if (major) nodes.matches.push_back({*major});
  }
  if (const auto minor = parse_device_number(root_->read("proc/misc").or_empty(), "dxg")) {
    nodes.dxg = {kMiscMajor, *minor};
    nodes.matches.push_back({kMiscMajor, *minor});
  }
  for (Gpu& gpu : extra_) {
    try {
      if (gpu.nodes.empty()) {
        const CallersRights rights;
        gpu = extra_gpu(*root_, gpu.id);
      }
    } catch (const std::invalid_argument& error) {
      nodes.missing.append(nodes.missing.empty() ? "" : "; ").append(error.what());
      continue;
    }
    const DeviceNumber node = gpu.nodes.front();
    if (nodes.find(node) != nullptr) continue;
    if (!nodes.is_gpu(node)) nodes.matches.push_back({node.major, node.minor});
    nodes.gpus.push_back(gpu);
  }
  return nodes;
}

}  // namespace gputally
