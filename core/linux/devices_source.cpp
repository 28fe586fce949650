#include "core/linux/devices_source.hpp"

#include <algorithm>

namespace gputally {
namespace {

bool is_held(const Gpu& gpu, const Host& host) {
  return std::ranges::any_of(host.processes, [&](const auto& entry) {
    const Process& process = entry.second;
    return process.holds_gpu() && std::ranges::any_of(process.gpu_files, [&](const GpuFile& file) {
             return std::ranges::count(gpu.nodes, file.device) > 0;
           });
  });
}

}  // namespace

DevicesSource::DevicesSource(std::shared_ptr<Host> host, std::vector<Gpu> extra)
    : host_(std::move(host)),
      search_(std::make_shared<Search>(Search{GpuFinder(host_->root, std::move(extra))})) {}

Health DevicesSource::collect(Snapshot& /*snapshot*/) {
  if (!worker_.busy() && search_->found) host_->nodes = *std::exchange(search_->found, {});
  const bool started = worker_.start([search = search_] { search->found = search->finder.find(); });
  if (!started || !worker_.wait(host_->settings.deadline)) {
    return {Status::Stalled, "a driver's files in /proc or /sys do not answer"};
  }
  host_->nodes = *std::exchange(search_->found, {});
  for (Gpu& gpu : host_->nodes.gpus) {
    gpu.leave_alone = gpu.suspended || (gpu.may_suspend && !is_held(gpu, *host_));
  }
  return {};
}

}  // namespace gputally
