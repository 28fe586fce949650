#pragma once

#include <tuple>

#include "core/model/snapshot.hpp"

// The key of each member of a snapshot in a recording. Users have stored them: add, never rename.

namespace gputally::recording {

enum class Presence : bool { Optional, Required };

template <typename Struct, typename Field>
struct Member {
  const char* key;
  Field Struct::*field;
  Presence presence;
};

template <typename Struct, typename Field>
constexpr Member<Struct, Field> may(const char* key, Field Struct::*field) {
  return {key, field, Presence::Optional};
}

template <typename Struct, typename Field>
constexpr Member<Struct, Field> must(const char* key, Field Struct::*field) {
  return {key, field, Presence::Required};
}

constexpr auto members(const ProcessKey& /*tag*/) {
  return std::tuple(must("pid", &ProcessKey::pid), must("start_ns", &ProcessKey::start));
}

constexpr auto members(const Owner& /*tag*/) {
  using T = Owner;
  return std::tuple(must("name", &T::name), may("kind", &T::kind),
                    may("container_id", &T::container_id), may("namespace", &T::pod_namespace),
                    may("pod", &T::pod), may("pod_uid", &T::pod_uid),
                    may("container", &T::container), may("job_id", &T::job_id));
}

constexpr auto members(const Identity& /*tag*/) {
  using T = Identity;
  return std::tuple(may("comm", &T::comm), may("user", &T::user), may("exe", &T::exe),
                    may("cwd", &T::cwd), may("cgroup", &T::cgroup), may("framework", &T::framework),
                    may("framework_rank", &T::framework_rank), must("owner", &T::owner));
}

constexpr auto members(const ProcessSample& /*tag*/) {
  using T = ProcessSample;
  return std::tuple(must("key", &T::key), must("identity", &T::identity), may("born", &T::born),
                    may("ended", &T::ended), may("holds_gpu", &T::holds_gpu),
                    may("files_hidden", &T::files_hidden), may("last_ioctl_ns", &T::last_ioctl),
                    may("readings", &T::readings), may("syscalls", &T::syscalls),
                    may("waits", &T::waits));
}

constexpr auto members(const GroupSample& /*tag*/) {
  using T = GroupSample;
  return std::tuple(must("id", &T::id), must("owner", &T::owner), may("process", &T::process),
                    may("readings", &T::readings));
}

constexpr auto members(const XidSample& /*tag*/) {
  return std::tuple(must("count", &XidSample::count),
                    must("last_unix_seconds", &XidSample::last_unix_seconds));
}

constexpr auto members(const DeviceSample& /*tag*/) {
  using T = DeviceSample;
  return std::tuple(
      must("gpu", &T::gpu), may("vendor", &T::vendor), may("model", &T::model),
      may("driver", &T::driver), may("pci_address", &T::pci_address), may("luid", &T::luid),
      may("nvidia_minor", &T::nvidia_minor), may("readings", &T::readings),
      may("lists_clients", &T::lists_clients), may("hides_clients", &T::hides_clients),
      may("prefer_own_utilization", &T::prefer_own_utilization), may("xids", &T::xids));
}

constexpr auto members(const GpuEngineSample& /*tag*/) {
  using T = GpuEngineSample;
  return std::tuple(may("name", &T::name), may("type", &T::type), may("phys", &T::phys),
                    may("busy", &T::busy), may("clock", &T::clock), may("share", &T::share),
                    may("capacity", &T::capacity), may("timely", &T::timely));
}

constexpr auto members(const ClientSample& /*tag*/) {
  using T = ClientSample;
  return std::tuple(must("gpu", &T::gpu), may("id", &T::id), must("pid", &T::pid),
                    may("foreign", &T::foreign), may("measured", &T::measured),
                    may("memory", &T::memory), may("engines", &T::engines));
}

constexpr auto members(const Health& /*tag*/) {
  return std::tuple(must("status", &Health::status), may("reason", &Health::reason));
}

constexpr auto members(const SourceSample& /*tag*/) {
  using T = SourceSample;
  return std::tuple(must("name", &T::name), must("health", &T::health),
                    may("duration_ns", &T::duration), may("dropped", &T::dropped));
}

constexpr auto members(const Snapshot& /*tag*/) {
  using T = Snapshot;
  return std::tuple(must("time_ns", &T::time), must("unix_ms", &T::unix_ms),
                    may("sees_all_holders", &T::sees_all_holders), may("processes", &T::processes),
                    may("groups", &T::groups), may("devices", &T::devices),
                    may("clients", &T::clients), may("sources", &T::sources),
                    may("syscall_names", &T::syscall_names));
}

constexpr auto members(const ReportInput& /*tag*/) {
  return std::tuple(may("snapshots", &ReportInput::snapshots), may("stall", &ReportInput::stall));
}

}  // namespace gputally::recording
