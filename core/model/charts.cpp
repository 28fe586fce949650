#include "core/model/charts.hpp"

#include <array>

namespace gputally {

std::span<const ChartInfo> charts() {
  static constexpr auto kCharts = std::to_array<ChartInfo>({
      {"idle", "Unbroken idle time", "seconds"},
      {"utilization", "GPU utilization", "percentage"},
      {"occupancy", "Multiprocessor, tensor and memory activity", "percentage"},
      {"traffic", "PCIe and link traffic", "bytes/s"},
      {"activity", "GPU activity", "state", true},
      {"gpu_memory", "GPU memory", "bytes"},
      {"time", "GPU time", "seconds/s"},
      {"account", "GPU time used and wasted", "seconds/s"},
      {"free_power", "Power drawn for no owner", "Watts"},
      {"tenure", "GPU tenure", "state", true},
      {"allocated", "GPU allocated by a scheduler", "state"},
      {"engine_time", "Engine busy time", "seconds/s"},
      {"context", "Graphics-only holding", "state"},
      {"holders", "Processes holding the GPU", "processes"},
      {"state", "GPU state", "state"},
      {"temperature", "Temperature", "Celsius"},
      {"power", "Power", "Watts"},
      {"clocks", "Clocks", "Hz"},
      {"throttle", "Reasons for lowered clocks", "state"},
      {"errors", "GPU errors", "errors/s"},
      {"remapped", "Remapped memory rows", "rows"},
      {"limiting", "Why little of a GPU is used", "state", true},
      {"limited", "Time limited by each cause", "seconds/s", true},
      {"spinning", "Time spent spinning", "seconds"},
      {"starvation", "CPU starvation", "state"},
      {"workload", "GPU workload", "state", true},
      {"ioctls", "GPU ioctls", "calls/s"},
      {"ioctl_count", "GPU ioctls in the interval", "calls"},
      {"last_ioctl", "Time since the last GPU ioctl", "milliseconds"},
      {"cpu", "CPU", "cores"},
      {"runqueue", "Threads waiting for a CPU", "threads"},
      {"runqueue_latency", "Wait for a CPU", "seconds"},
      {"cpu_throttling", "CPU quota throttling", "fraction"},
      {"pressure", "Pressure stalls", "percentage"},
      {"memory", "Memory", "bytes"},
      {"oom", "OOM kills", "processes"},
      {"tasks", "Processes and threads", "tasks"},
      {"switches", "Context switches", "switches/s", true},
      {"io", "Storage I/O", "bytes/s"},
      {"network", "Network traffic", "bytes/s"},
      {"requests", "Requests", "requests/s"},
      {"request_time", "Time to first reply, summed", "seconds/s"},
      {"backlog", "Requests waiting", "requests"},
      {"backlog_limit", "Accept queue limit", "connections"},
      {"calls", "Syscalls", "calls/s", true},
      {"folded", "Rows over the cap", "rows"},
      {"status", "Source status", "state", true},
      {"duration", "Time to read the source", "seconds"},
      {"coverage", "Time for which syscalls are counted", "fraction"},
      {"dropped", "Input passed over", "items/s"},
  });
  return kCharts;
}

}  // namespace gputally
