#pragma once

#include "core/codec/members.hpp"
#include "core/model/snapshot.hpp"

// The key of each member of a snapshot, in the order of its struct. Users have stored these keys in
// recordings: add to them, and never rename one.

namespace gputally::codec {

constexpr auto members(Of<ProcessKey> /*tag*/) {
  return all_members(must("pid", &ProcessKey::pid), must("start_ns", &ProcessKey::start));
}

constexpr auto members(Of<Owner> /*tag*/) {
  using T = Owner;
  return all_members(must("name", &T::name), may("kind", &T::kind),
                     may("container_id", &T::container_id), may("namespace", &T::pod_namespace),
                     may("pod", &T::pod), may("pod_uid", &T::pod_uid),
                     may("container", &T::container), may("job_id", &T::job_id), may("id", &T::id),
                     may("maker", &T::maker), may("claim", &T::claim), may("user", &T::user),
                     may("account", &T::account), may("partition", &T::partition),
                     may("array_task", &T::array_task), may("tenant", &T::tenant));
}

constexpr auto members(Of<Identity> /*tag*/) {
  using T = Identity;
  return all_members(may("comm", &T::comm), may("user", &T::user), may("exe", &T::exe),
                     may("cwd", &T::cwd), may("cgroup", &T::cgroup),
                     may("framework", &T::framework), may("framework_rank", &T::framework_rank),
                     must("owner", &T::owner), may("is_supervisor", &T::is_supervisor),
                     may("has_peers", &T::has_peers));
}

constexpr auto members(Of<ThreadSigns> /*tag*/) {
  using T = ThreadSigns;
  return all_members(may("is_stopped", &T::is_stopped),
                     may("waits_for_storage", &T::waits_for_storage),
                     may("busiest_ns", &T::busiest), may("major_faults", &T::major_faults));
}

constexpr auto members(Of<ProcessSample> /*tag*/) {
  using T = ProcessSample;
  return all_members(must("key", &T::key), must("identity", &T::identity), may("born", &T::born),
                     may("ended", &T::ended), may("holds_gpu", &T::holds_gpu),
                     may("files_hidden", &T::files_hidden), may("last_ioctl_ns", &T::last_ioctl),
                     may("readings", &T::readings), may("syscalls", &T::syscalls),
                     may("waits", &T::waits), may("is_only_kin", &T::is_only_kin),
                     may("started_at_ns", &T::started_at), may("exited_at_ns", &T::exited_at),
                     may("threads", &T::threads), may("unnamed", &T::unnamed));
}

constexpr auto members(Of<GroupSample> /*tag*/) {
  using T = GroupSample;
  return all_members(must("id", &T::id), must("owner", &T::owner), may("process", &T::process),
                     may("readings", &T::readings));
}

constexpr auto members(Of<XidSample> /*tag*/) {
  return all_members(must("count", &XidSample::count),
                     must("last_unix_seconds", &XidSample::last_unix_seconds));
}

constexpr auto members(Of<DeviceUse> /*tag*/) {
  using T = DeviceUse;
  return all_members(must("from_ns", &T::from), must("until_ns", &T::until),
                     may("whole_window", &T::whole_window), may("sampled", &T::sampled),
                     may("has_unlisted_work", &T::has_unlisted_work), may("shares", &T::shares),
                     may("traffic_bytes_s", &T::traffic_bytes_s), may("sm_active", &T::sm_active));
}

constexpr auto members(Of<PartitionSample> /*tag*/) {
  using T = PartitionSample;
  return all_members(must("id", &T::id), may("uuids", &T::uuids), may("slice", &T::slice),
                     may("use", &T::use));
}

constexpr auto members(Of<DeviceSample> /*tag*/) {
  using T = DeviceSample;
  return all_members(
      must("gpu", &T::gpu), may("vendor", &T::vendor), may("model", &T::model),
      may("driver", &T::driver), may("pci_address", &T::pci_address), may("luid", &T::luid),
      may("node", &T::node), may("nvidia_minor", &T::nvidia_minor), may("read_at_ns", &T::read_at),
      may("readings", &T::readings), may("use", &T::use), may("partitions", &T::partitions),
      may("lists_clients", &T::lists_clients), may("hides_clients", &T::hides_clients),
      may("unread", &T::unread), may("prefer_own_utilization", &T::prefer_own_utilization),
      may("xids", &T::xids));
}

constexpr auto members(Of<GpuEngineSample> /*tag*/) {
  using T = GpuEngineSample;
  return all_members(may("name", &T::name), may("type", &T::type), may("phys", &T::phys),
                     may("busy", &T::busy), may("clock", &T::clock), may("share", &T::share),
                     may("capacity", &T::capacity), may("timely", &T::timely));
}

constexpr auto members(Of<ClientSample> /*tag*/) {
  using T = ClientSample;
  return all_members(must("gpu", &T::gpu), may("id", &T::id), must("pid", &T::pid),
                     may("partition", &T::partition), may("foreign", &T::foreign),
                     may("measured", &T::measured), may("named", &T::named),
                     may("working", &T::working), may("memory", &T::readings),
                     may("engines", &T::engines));
}

constexpr auto members(Of<Grant> /*tag*/) {
  return all_members(must("gpu", &Grant::gpu), may("partition", &Grant::partition),
                     may("replicas", &Grant::replicas));
}

constexpr auto members(Of<AllocationSample> /*tag*/) {
  using T = AllocationSample;
  return all_members(must("owner", &T::owner), may("gpus", &T::gpus), may("from_ns", &T::from),
                     may("until_ns", &T::until));
}

constexpr auto members(Of<Health> /*tag*/) {
  return all_members(must("status", &Health::status), may("cause", &Health::cause),
                     may("reason", &Health::reason));
}

constexpr auto members(Of<SourceSample> /*tag*/) {
  using T = SourceSample;
  return all_members(must("name", &T::name), must("health", &T::health),
                     may("duration_ns", &T::duration), may("dropped", &T::dropped));
}

constexpr auto members(Of<Snapshot> /*tag*/) {
  using T = Snapshot;
  return all_members(
      must("time_ns", &T::time), must("unix_ms", &T::unix_ms),
      may("sees_all_holders", &T::sees_all_holders), may("spoiled", &T::spoiled),
      may("processes", &T::processes), may("groups", &T::groups), may("devices", &T::devices),
      may("clients", &T::clients), may("sources", &T::sources),
      may("syscall_names", &T::syscall_names), may("allocations", &T::allocations),
      may("has_scheduler", &T::has_scheduler), may("allocations_hidden", &T::allocations_hidden),
      may("syscall_coverage", &T::syscall_coverage), may("syscall_time_ns", &T::syscall_time));
}

constexpr auto members(Of<ReportInput> /*tag*/) {
  return all_members(may("snapshots", &ReportInput::snapshots), may("stall", &ReportInput::stall));
}

}  // namespace gputally::codec
