#include "bpf/refusal.hpp"
#include "plugins/cli/doctor.hpp"
#include "scratch_tree.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

TEST_CASE("each cause has its remedy, for apt and for dnf") {
  using enum Cause;
  // What the commands must hold on each kind of system. An empty text stands for no command.
  const std::map<Cause, std::vector<std::string>> expected{
      {None, {""}},
      {Error, {""}},
      {TurnedOff, {""}},
      {NoDevice, {""}},
      {UseUnsupported, {""}},
      {CounterAccess, {""}},
      {CountersBroken, {""}},
      {BadFile, {""}},
      {MissingCapability, {"doctor"}},
      {SecurityPolicy, {"AppArmor"}},
      {NoThread, {"TasksMax"}},
      {Blocked, {"wchan"}},
      {DriverBlocked, {"dmesg"}},
      {DriverError, {"dmesg"}},
      {ChildEnded, {"gputally-nvml"}},
      {PidNamespace, {"--pid host"}},
      {ContainerCgroups, {"--cgroupns host"}},
      {NoBtf, {"apt install", "dnf upgrade kernel"}},
      {BpfRefused, {"GPUTALLY_BPF_LOG"}},
      {LockedMemory, {"LimitMEMLOCK"}},
      {Lockdown, {"update-grub", "grubby"}},
      {Selinux, {"apt install policy", "dnf install policy"}},
      {NoCgroups, {"mount -t cgroup2"}},
      {PressureOff, {"psi=1\"' | sudo tee", "--args=psi=1"}},
      {NoLibrary, {"apt install libnvidia", "dnf install 'libnvidia"}},
      {DriverNotLoaded, {"sudo modprobe nvidia"}},
      {VersionMismatch, {"modprobe -r"}},
      {DeviceAccess, {"usermod"}},
      {Released, {"sudo rm /run/gputally.release"}},
      {Starting, {"nvidia-persistenced"}},
      {SlowStart, {"nvidia-persistenced"}}};
  REQUIRE(expected.size() == kCauseWords.size());

  const ScratchTree tree;
  const bool dnf = GENERATE(false, true);
  if (dnf) tree.write("usr/bin/dnf", "");
  Report report;
  report.rows.emplace_back(Kind::Device).label("vendor", "nvidia");
  for (const auto& [cause, parts] : expected) {
    std::string all;
    for (const std::string& command : commands_for(cause, report, {.host_root = tree.path()}))
      all += command;
    const std::string& part = dnf ? parts.back() : parts.front();
    CAPTURE(word_of(cause), all);
    CHECK((part.empty() ? all.empty() : contains(all, part)));
    CHECK(cause_named(word_of(cause)) == cause);
  }
}

TEST_CASE("one errno from the kernel is told apart by the facts around it") {
  const auto cause = [](const bpf::RefusalFacts& facts) {
    return bpf::explain_refusal(facts).cause;
  };
  CHECK(cause({.error = {EPERM}, .locked_down = true, .memlock_limits = true}) ==
        Cause::MissingCapability);
  CHECK(cause({.error = {EPERM}, .has_capabilities = true, .memlock_limits = true}) ==
        Cause::LockedMemory);
  CHECK(cause({.error = {EINVAL}, .has_capabilities = true, .locked_down = true}) ==
        Cause::Lockdown);
  CHECK(cause({.error = {EACCES}, .has_capabilities = true, .selinux_refuses = true}) ==
        Cause::Selinux);
  CHECK(cause({.error = {EACCES}, .has_capabilities = true, .has_btf = true}) == Cause::BpfRefused);
  CHECK(cause({.error = {ESRCH}, .has_capabilities = true}) == Cause::NoBtf);
}

}  // namespace
}  // namespace gputally::testing
