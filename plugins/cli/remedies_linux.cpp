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

struct Remedy {
  std::string_view source;  ///< Empty for any.
  std::string_view sign;    ///< A part of its reason.
  const char* command;
};

constexpr auto kRemedies = std::to_array<Remedy>({
    {"bpf", "GPUTALLY_BPF_LOG", "sudo GPUTALLY_BPF_LOG=1 gputally doctor"},
    {"bpf", "no BTF",
     "sudo apt install \"linux-image-$(dpkg --print-architecture)\" && sudo reboot"},
    {"cgroup", "no cgroup file system", "sudo mount -t cgroup2 none /sys/fs/cgroup"},
    {"cgroup", "container's own", kInContainer},
    {"nvml", "module is not loaded", "sudo modprobe nvidia"},
    {"nvml", "differ in version",
     "sudo modprobe -r nvidia_uvm nvidia_drm nvidia_modeset nvidia && sudo modprobe nvidia"},
    {"nvml", "/dev/nvidia", "sudo usermod -aG \"$(stat -c %G /dev/nvidiactl)\" \"$USER\""},
    {"nvml", "has not returned", "sudo dmesg | grep NVRM  # and reset the GPU that it names"},
    {"nvml", "has lost", "sudo dmesg | grep NVRM  # and reset the GPU that it names"},
    {"", "PID namespace", kInContainer},
    {"", "do not answer", "sudo dmesg --level err,warn  # and reset the device that it names"},
});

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

/// NVML's absence is a fault only beside an NVIDIA GPU.
Commands for_absent_nvml(std::string_view reason, const Report& report, const Options& options) {
  if (contains(reason, "let go")) return {"sudo rm " + shell_word(options.release_file)};
  const bool needed = std::ranges::any_of(of_kind(report, Kind::Device), [](const Row* device) {
    return device->text("vendor") == "nvidia" && device->text("driver") != "nouveau";
  });
  return needed ? Commands{"sudo apt install libnvidia-ml1"} : Commands{};
}

}  // namespace

Commands commands_for(const Row& source, const Report& report, const Options& options) {
  const std::string_view name = source.text("source");
  const std::string_view reason = source.text("reason");
  if (contains(reason, "grant CAP_")) return for_capabilities(options);
  for (const Remedy& remedy : kRemedies) {
    if ((remedy.source.empty() || remedy.source == name) && contains(reason, remedy.sign)) {
      return {remedy.command};
    }
  }
  const bool absent = status_of(source) == Status::Absent;
  return name == "nvml" && absent ? for_absent_nvml(reason, report, options) : Commands{};
}

}  // namespace gputally
