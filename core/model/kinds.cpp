#include "core/model/kinds.hpp"

#include <algorithm>
#include <array>

namespace gputally {
namespace {

using enum Role;

constexpr auto kDevice = std::to_array<LabelInfo>({{"gpu", Key},
                                                   {"vendor"},
                                                   {"model"},
                                                   {"driver"},
                                                   {"node"},
                                                   {"luid", Detail},
                                                   {"busiest_engine", Detail}});
constexpr auto kDeviceXid = std::to_array<LabelInfo>({{"gpu", Key}, {"xid", Member}});
constexpr auto kGpuEngine =
    std::to_array<LabelInfo>({{"gpu", Key}, {"phys", Key}, {"engine", Key}, {"engtype"}});
constexpr auto kProcess = std::to_array<LabelInfo>({
    {"pid", Key},
    {"comm"},
    {"user"},
    {"owner"},
    {"framework"},
    {"exe", Detail},
    {"cwd", Detail},
    {"cgroup", Detail},
    {"container_id", Detail},
    {"pod_uid", Detail},
    {"job_id", Detail},
});
constexpr auto kProcessGpu = std::to_array<LabelInfo>(
    {{"pid", Key}, {"comm"}, {"owner"}, {"gpu", Key}, {"busiest_engine", Detail}});
constexpr auto kProcessEngine = std::to_array<LabelInfo>(
    {{"pid", Key}, {"gpu", Key}, {"phys", Key}, {"engine", Key}, {"engtype"}});
constexpr auto kProcessSyscall = std::to_array<LabelInfo>({{"pid", Key}, {"name", Member}});
constexpr auto kOwnerGpu = std::to_array<LabelInfo>({
    {"owner", Key},
    {"owner_kind"},
    {"user"},
    {"container_id"},
    {"namespace"},
    {"pod"},
    {"pod_uid"},
    {"container"},
    {"job_id"},
    {"account"},
    {"partition"},
    {"array_task"},
    {"framework"},
    {"gpu", Key},
    {"busiest_engine", Detail},
    {"leftover_pids", Detail},
});
/// An owner has the labels of its `owner_gpu` rows that are not about one GPU.
constexpr auto kOwner = [] {
  std::array<LabelInfo, kOwnerGpu.size() - 1> labels{};
  std::copy_n(kOwnerGpu.begin(), labels.size() - 2, labels.begin());
  labels[labels.size() - 2] = {"limited_by", Detail};
  labels.back() = {"evidence", Detail};
  return labels;
}();
constexpr auto kOwnerCause = std::to_array<LabelInfo>({{"owner", Key}, {"cause", Member}});
constexpr auto kOwnerSyscall = std::to_array<LabelInfo>({{"owner", Key}, {"name", Member}});
constexpr auto kSource =
    std::to_array<LabelInfo>({{"source", Key}, {"cause", Detail}, {"reason", Detail}});

constexpr auto kKinds = std::to_array<KindInfo>({
    {Kind::Device, "device", "GPUs", 3, "One GPU.", kDevice},
    {Kind::DeviceXid, "device_xid", "GPUs", 4, "One XID code that an NVIDIA GPU has logged.",
     kDeviceXid},
    {Kind::GpuEngine, "engine", "GPU engines", 5, "One engine of a GPU.", kGpuEngine},
    {Kind::Process, "process", "processes", 8, "One covered process.", kProcess},
    {Kind::ProcessGpu, "process_gpu", "processes on GPUs", 7, "One process on one GPU.",
     kProcessGpu},
    {Kind::ProcessEngine, "process_engine", "processes on engines", 9,
     "One process on one engine, with `--process-engines`.", kProcessEngine},
    {Kind::ProcessSyscall, "process_syscall", "process syscalls", 10, "One syscall of one process.",
     kProcessSyscall},
    {Kind::Owner, "owner", "owners", 2, "One container, job, service or user's program.", kOwner},
    {Kind::OwnerGpu, "owner_gpu", "GPU holders", 1, "One owner on one GPU.", kOwnerGpu},
    {Kind::OwnerSyscall, "owner_syscall", "owner syscalls", 6, "One syscall of one owner.",
     kOwnerSyscall},
    {Kind::Source, "source", "sources", 11, "One of gputally's own sources.", kSource},
    {Kind::OwnerCause, "owner_cause", "causes", 2,
     "One cause that has limited one owner's use of a GPU.", kOwnerCause},
});

}  // namespace

std::span<const KindInfo> kinds() {
  return kKinds;
}

const KindInfo& info(Kind kind) {
  return kKinds.at(static_cast<std::size_t>(kind));
}

}  // namespace gputally
