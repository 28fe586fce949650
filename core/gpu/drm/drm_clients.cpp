#include "core/gpu/drm/drm_clients.hpp"

#include <algorithm>
#include <tuple>

#include "core/support/reading_time.hpp"

namespace gputally {
namespace {

constexpr Metric kDedicated = metric("memory_dedicated_bytes");
/// The CPU time that one tenant's descriptors get in each round: enough for some 3,000.
constexpr std::chrono::milliseconds kFdinfoTime{50};

std::string node_name(DeviceNumber node) {
  const bool render = node.minor >= 128 && node.minor < 192;
  const char* stem = render ? "renderD" : "card";
  return (node.major == kAccelMajor ? "accel" : stem) + std::to_string(node.minor);
}

bool holds_kfd(const Holder& holder, const GpuNodes& nodes) {
  return std::ranges::any_of(
      holder.files, [&](const GpuFile& file) { return file.device.major == nodes.kfd_major; });
}

/// Adds the GPU of a node that sysfs does not list.
const Gpu& adopt(DeviceNumber node, const Fdinfo& fdinfo, GpuNodes& nodes) {
  const std::string id = fdinfo.pdev.empty() ? node_name(node) : fdinfo.pdev;
  auto found = std::ranges::find(nodes.gpus, id, &Gpu::id);
  if (found == nodes.gpus.end()) {
    found = nodes.gpus.insert(found, {.family = Gpu::Family::Drm,
                                      .id = id,
                                      .driver = fdinfo.driver,
                                      .pci_address = fdinfo.pdev,
                                      .node = node_name(node),
                                      .sysfs = "sys/dev/char/" + std::to_string(node.major) + ':' +
                                               std::to_string(node.minor) + "/device"});
  }
  found->nodes.push_back(node);
  return *found;
}

/// A descriptor that is not read gives a client whose use is unknown.
std::optional<ClientSample> read_client(const Holder& holder, GpuFile file, bool is_read,
                                        GpuNodes& nodes, DrmFileReader& files) {
  const Gpu* gpu = nodes.find(file.device);
  if (!is_drm(file.device) ||
      (gpu != nullptr && (gpu->family == Gpu::Family::Nvidia || !gpu->can_work)))
    return std::nullopt;
  // xe wakes the GPU to answer.
  const bool asleep = gpu != nullptr && gpu->suspended && gpu->driver == "xe";
  const Fdinfo fdinfo =
      asleep || !is_read ? Fdinfo{} : files.fdinfo(holder.key.pid, file.fd).value_or(Fdinfo{});
  if (gpu == nullptr) gpu = &adopt(file.device, fdinfo, nodes);

  ClientSample client = to_client(fdinfo);
  client.gpu = gpu->id;
  client.pid = holder.key.pid;
  client.id = fdinfo.client_id ? std::to_string(*fdinfo.client_id)
                               : "holder " + std::to_string(holder.key.pid);
  if (fdinfo.driver == "panfrost" || fdinfo.driver == "panthor") {
    const bool has_counted = std::ranges::any_of(
        client.engines, [](const GpuEngineSample& engine) { return engine.busy > 0; });
    client.measured = client.measured && files.counts_use(*gpu).value_or(has_counted);
  }
  for (GpuEngineSample& engine : client.engines) {
    if (gpu->has_unified_video && engine.name == "enc") engine.type = "codec";
  }
  // ROCm's queues add nothing to the engines' counters.
  if (holds_kfd(holder, nodes) && fdinfo.driver == "amdgpu") client.measured = false;
  return client;
}

/// Reads a holder's descriptors for as long as `time_left`, which it uses up.
std::vector<ClientSample> read_clients(const Holder& holder, Nanos& time_left, GpuNodes& nodes,
                                       DrmFileReader& files) {
  std::vector<ClientSample> clients;
  std::vector<DeviceNumber> unread;
  const auto add = [&](GpuFile file, bool is_read) {
    if (auto client = read_client(holder, file, is_read, nodes, files)) {
      clients.push_back(std::move(*client));
    }
  };
  Nanos clock = thread_cpu_time();
  for (const GpuFile& file : holder.files) {
    const bool is_read = time_left > Nanos{};
    if (is_read) {
      add(file, true);
      const Nanos before = std::exchange(clock, thread_cpu_time());
      time_left -= clock - before;
    }
    const bool hides_some = is_drm(file.device) && (!is_read || file.stands_for_more);
    if (!hides_some || std::ranges::count(unread, file.device) > 0) continue;
    unread.push_back(file.device);
    add(file, false);
    files.note_passed_over();
  }
  return clients;
}

/// ROCm opens every GPU. KFD says which of them it uses, and its memory figure wins over fdinfo's,
/// which overlaps it.
void apply_kfd(const Holder& holder, const GpuNodes& nodes, DrmFileReader& files,
               std::vector<ClientSample>& clients) {
  std::map<std::string, KfdUse> used;
  for (const auto& [minor, use] : files.kfd_use(holder.key.pid)) {
    if (const Gpu* gpu = nodes.find({kDrmMajor, minor})) used[gpu->id] = use;
  }
  if (used.empty()) return;
  std::erase_if(clients, [&](const ClientSample& client) {
    return !used.contains(client.gpu) && !client.measured && client.engines.empty();
  });
  for (const auto& [gpu, use] : used) {
    ClientSample rocm{.gpu = gpu,
                      .id = "kfd " + std::to_string(holder.key.pid),
                      .pid = holder.key.pid,
                      .working = use.has_waves};
    rocm.readings.set(kDedicated, use.bytes);
    if (use.copy_us > 0 && use.copy_us < Nanos::max().count() / 1000) {
      rocm.engines.push_back({.name = "sdma", .type = "sdma", .busy = *use.copy_us * 1000});
    }
    for (ClientSample& client : clients) {
      if (use.bytes && client.gpu == gpu) client.readings.set(kDedicated, 0);
    }
    clients.push_back(std::move(rocm));
  }
}

}  // namespace

std::vector<ClientSample> DrmClients::read(std::vector<Holder> holders, GpuNodes& nodes,
                                           DrmFileReader& files) {
  std::ranges::sort(holders, {}, [](const Holder& holder) {
    return std::tuple(holder.is_keeper, holder.key.start, holder.key.pid);
  });
  const auto charged_before = std::exchange(charged_to_, {});
  std::map<Id, ClientSample> chosen;
  std::map<std::uint64_t, Nanos> time_left;
  for (const Holder& holder : holders) {
    Nanos& tenants_time = time_left.try_emplace(holder.tenant, kFdinfoTime).first->second;
    std::vector<ClientSample> own = read_clients(holder, tenants_time, nodes, files);
    if (holds_kfd(holder, nodes)) apply_kfd(holder, nodes, files, own);
    for (ClientSample& client : own) {
      const Id id{client.gpu, client.id};
      const auto before = charged_before.find(id);
      const bool keeps = before != charged_before.end() && before->second == holder.key;
      const auto rival = chosen.find(id);
      // If any sharer's use cannot be measured, the client's cannot.
      if (rival != chosen.end()) {
        client.measured = rival->second.measured = client.measured && rival->second.measured;
        if (!keeps || holder.is_keeper) continue;
      }
      charged_to_[id] = holder.key;
      chosen[id] = std::move(client);
    }
  }
  std::vector<ClientSample> clients;
  clients.reserve(chosen.size());
  for (auto& [id, client] : chosen) clients.push_back(std::move(client));
  return clients;
}

}  // namespace gputally
