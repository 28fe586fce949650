#include "core/model/kinds.hpp"

#include <array>

namespace gputally {
namespace {

using enum Role;

constexpr auto kDevice = std::to_array<LabelInfo>({{"gpu", Key},
                                                   {"vendor"},
                                                   {"model"},
                                                   {"driver"},
                                                   {"luid", Detail},
                                                   {"busiest_engine", Detail}});
constexpr auto kDeviceXid = std::to_array<LabelInfo>({{"gpu", Key}, {"xid", Member}});
constexpr auto kEngine =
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
    {"framework"},
    {"gpu", Key},
    {"busiest_engine", Detail},
});
constexpr auto kOwner = std::span(kOwnerGpu).first(kOwnerGpu.size() - 2);
constexpr auto kOwnerSyscall = std::to_array<LabelInfo>({{"owner", Key}, {"name", Member}});
constexpr auto kSource = std::to_array<LabelInfo>({{"source", Key}, {"reason", Detail}});

constexpr auto kKinds = std::to_array<KindInfo>({
    {Kind::Device, "device", "GPU", "One GPU.", kDevice},
    {Kind::DeviceXid, "device_xid", "XID", "One XID code that an NVIDIA GPU has logged.",
     kDeviceXid},
    {Kind::Engine, "engine", "engine", "One engine of a GPU.", kEngine},
    {Kind::Process, "process", "process", "One covered process.", kProcess},
    {Kind::ProcessGpu, "process_gpu", "process and GPU", "One process on one GPU.", kProcessGpu},
    {Kind::ProcessEngine, "process_engine", "process and engine",
     "One process on one engine, with `--process-engines`.", kProcessEngine},
    {Kind::ProcessSyscall, "process_syscall", "process", "One syscall of one process.",
     kProcessSyscall},
    {Kind::Owner, "owner", "owner", "One container, job, service or user's program.", kOwner},
    {Kind::OwnerGpu, "owner_gpu", "owner and GPU", "One owner on one GPU.", kOwnerGpu},
    {Kind::OwnerSyscall, "owner_syscall", "owner", "One syscall of one owner.", kOwnerSyscall},
    {Kind::Source, "source", "source", "One of gputally's own sources.", kSource},
});

}  // namespace

std::span<const KindInfo> kinds() {
  return kKinds;
}

const KindInfo& info(Kind kind) {
  return kKinds.at(static_cast<std::size_t>(kind));
}

}  // namespace gputally
