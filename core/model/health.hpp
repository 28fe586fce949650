#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/catalogue.hpp"

namespace gputally {

/// Why a source gives less than it could. The doctor picks its remedy by this.
enum class Cause : std::uint8_t {
  None,
  Error,  ///< The reason has all that is known.
  MissingCapability,
  SecurityPolicy,
  NoThread,
  Blocked,  ///< A read that no driver is behind has not returned.
  DriverBlocked,
  TurnedOff,
  NoDevice,
  PidNamespace,
  NoBtf,
  BpfRefused,
  LockedMemory,
  Lockdown,
  Selinux,
  NoCgroups,
  ContainerCgroups,
  PressureOff,
  NoLibrary,
  DriverNotLoaded,
  VersionMismatch,
  DeviceAccess,
  DriverError,
  Released,
  Starting,
  SlowStart,
  ChildEnded,
  UseUnsupported,
  CounterAccess,
  CountersBroken,
  BadFile,
};

/// The word for each cause, in JSON and in recordings.
inline constexpr auto kCauseWords = std::to_array<std::string_view>({
    "",
    "error",
    "missing_capability",
    "security_policy",
    "no_thread",
    "blocked",
    "driver_blocked",
    "turned_off",
    "no_device",
    "pid_namespace",
    "no_btf",
    "bpf_refused",
    "locked_memory",
    "lockdown",
    "selinux",
    "no_cgroups",
    "container_cgroups",
    "pressure_off",
    "no_library",
    "driver_not_loaded",
    "version_mismatch",
    "device_access",
    "driver_error",
    "released",
    "starting",
    "slow_start",
    "child_ended",
    "use_unsupported",
    "counter_access",
    "counters_broken",
    "bad_file",
});
static_assert(kCauseWords.size() == static_cast<std::size_t>(Cause::BadFile) + 1);

constexpr std::string_view word_of(Cause cause) {
  return kCauseWords.at(static_cast<std::size_t>(cause));
}

/// A word of a later release gives Cause::Error.
constexpr Cause cause_named(std::string_view word) {
  for (std::size_t i = 0; i < kCauseWords.size(); ++i) {
    if (kCauseWords.at(i) == word) return static_cast<Cause>(i);
  }
  return Cause::Error;
}

struct Health {
  Status status = Status::Ok;
  Cause cause = Cause::None;
  std::string reason;  ///< What is missing and what mends it. It may accompany Status::Ok.
};

}  // namespace gputally
