// The commands that mend each source on Linux.

#include <unistd.h>

#include "core/support/text.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/cli/grants_linux.hpp"
#include "plugins/common/encoding/holdings.hpp"

namespace gputally {
namespace {

using Commands = std::vector<std::string>;

constexpr const char* kInContainer =
    "docker run --pid host --cgroupns host --volume /:/host:ro --cap-add BPF --cap-add PERFMON "
    "--cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH IMAGE gputally doctor --host-root /host";

Commands for_capabilities(const Options& options) {
  const std::filesystem::path program = own_program();
  // Root lacks them only where it is confined, and the file's do not serve a host root.
  if (::geteuid() == 0) return {kInContainer};
  if (options.host_root != "/" || is_granted(program)) {
    return {"sudo " + shell_word(program.string()) + " doctor"};
  }
  Commands commands = grant_commands(program.string(), "\"$USER\"");
  commands.emplace_back("newgrp gputally");
  return commands;
}

bool has_nvidia_gpu(const Report& report) {
  return std::ranges::any_of(of_kind(report, Kind::Device), [](const Row* device) {
    return device->text("vendor") == "nvidia" && device->text("driver") != "nouveau";
  });
}

/// Adds a parameter to the kernel's command line, for the next boot.
std::string boot_with(const std::string& parameter, bool dnf) {
  if (dnf) return "sudo grubby --update-kernel=ALL --args=" + parameter;
  return "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX " + parameter +
         "\"' | sudo tee -a /etc/default/grub.d/gputally.cfg && sudo update-grub";
}

}  // namespace

Commands commands_for(Cause cause, const Report& report, const Options& options) {
  std::error_code ignored;
  const bool dnf = std::filesystem::exists(options.host_root + "/usr/bin/dnf", ignored);
  switch (cause) {
    case Cause::MissingCapability:
      return for_capabilities(options);
    case Cause::SecurityPolicy:
      return {"sudo dmesg | grep -i denied  # and allow what AppArmor or SELinux refuses"};
    case Cause::NoThread:
      return {"ulimit -u  # and raise that, or TasksMax in the agent's unit"};
    case Cause::Blocked:
      return {"ps -eo pid,stat,wchan:32,comm | awk '$2 ~ /D/'  # and see what those wait for"};
    case Cause::DriverBlocked:
    case Cause::DriverError:
      return {"sudo dmesg --level err,warn  # and reset the GPU that it names"};
    case Cause::ChildEnded:
      return {"sudo dmesg | grep -E 'NVRM|gputally-nvml'  # and update the driver if this recurs"};
    case Cause::PidNamespace:
    case Cause::ContainerCgroups:
      return {kInContainer};
    case Cause::NoBtf:
      return {dnf ? "sudo dnf upgrade kernel && sudo reboot"
                  : "sudo apt install \"linux-image-$(dpkg --print-architecture)\" && sudo reboot"};
    case Cause::BpfRefused:
      return {"sudo GPUTALLY_BPF_LOG=1 gputally doctor"};
    case Cause::LockedMemory:
      return {
          "sudo prlimit --memlock=67108864 gputally doctor  # and give the agent's unit "
          "LimitMEMLOCK=64M"};
    case Cause::Lockdown:
      return {
          dnf ? "sudo grubby --update-kernel=ALL --remove-args=lockdown --args=lockdown=integrity"
              : "sudo sed -i s/lockdown=confidentiality/lockdown=integrity/ /etc/default/grub && "
                "sudo update-grub",
          "sudo reboot"};
    case Cause::Selinux:
      return {dnf ? "sudo dnf install policycoreutils-python-utils"
                  : "sudo apt install policycoreutils-python-utils",
              "sudo ausearch -m avc -ts recent | grep bpf | audit2allow -M gputally-local && sudo "
              "semodule -i gputally-local.pp"};
    case Cause::NoCgroups:
      return {"sudo mount -t cgroup2 none /sys/fs/cgroup"};
    case Cause::PressureOff:
      return {boot_with("psi=1", dnf)};
    case Cause::NoLibrary:
      // NVML's absence is a fault only beside an NVIDIA GPU.
      if (!has_nvidia_gpu(report)) return {};
      return {dnf ? "sudo dnf install 'libnvidia-ml.so.1()(64bit)'"
                  : "sudo apt install libnvidia-ml1"};
    case Cause::DriverNotLoaded:
      return {"sudo modprobe nvidia"};
    case Cause::VersionMismatch:
      return {
          "sudo modprobe -r nvidia_uvm nvidia_drm nvidia_modeset nvidia && sudo modprobe nvidia"};
    case Cause::DeviceAccess:
      return {"sudo usermod -aG \"$(stat -c %G /dev/nvidiactl)\" \"$USER\""};
    case Cause::Released:
      return {"sudo rm " + shell_word(options.release_file)};
    case Cause::Starting:
    case Cause::SlowStart:
      return {"sudo systemctl enable --now nvidia-persistenced"};
    case Cause::None:
    case Cause::Error:
    case Cause::TurnedOff:
    case Cause::NoDevice:
    case Cause::UseUnsupported:
    case Cause::CounterAccess:
    case Cause::CountersBroken:
    case Cause::BadFile:
      break;
  }
  return {};
}

}  // namespace gputally
