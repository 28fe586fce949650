#include "core/gpu/nvml/child/gpm_reader.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace gputally::nvml {
namespace {

/// The library refuses two samples that are no more than 100 ms apart.
constexpr std::chrono::milliseconds kShortestWindow{150};
constexpr double kMebibyte = 1 << 20;

/// GPM may be called from only one thread at a time. A GPU that hangs in it costs the others their
/// GPM figures, and nothing else.
std::unique_lock<std::timed_mutex> take_turn() {
  static std::timed_mutex turn;
  return {turn, std::chrono::milliseconds(500)};
}

}  // namespace

GpmReader::~GpmReader() {
  const auto turn = take_turn();
  for (GpmSample sample : {earlier_, later_}) {
    if (turn && sample != nullptr) library_.call({"nvmlGpmSampleFree"}, sample);
  }
}

std::optional<GpmWindow> GpmReader::compare(Nanos from, Nanos until) const {
  using enum GpmMetricId;
  const auto request = std::make_unique<GpmRequest>(GpmRequest{kGpmVersion, 0, earlier_, later_});
  const auto add = [&](GpmMetricId first, unsigned count) {
    for (unsigned i = 0; i < count; ++i) {
      request->metrics.at(request->count++).id =
          static_cast<GpmMetricId>(static_cast<unsigned>(first) + i);
    }
  };
  for (const GpmMetricId id :
       {Graphics, Sm, Tensor, Dram, PcieSent, PcieReceived, LinkSent, LinkReceived})
    add(id, 1);
  // A whole GPU's video engines are in its ring of ticks.
  if (instance_) {
    add(FirstDecoder, kGpmDecoders);
    add(FirstJpeg, kGpmJpegs);
    add(FirstOfa, kGpmOfas);
  }
  const unsigned count = request->count;
  if (library_.call({"nvmlGpmMetricsGet"}, request.get()) != Code::Success) return std::nullopt;

  GpmWindow window{from, until};
  for (const GpmMetric& found : std::span(request->metrics).first(count)) {
    if (found.code != Code::Success || !(found.value >= 0 && found.value < 1e9)) continue;
    const double share = std::min(found.value / 100, 1.0);
    const auto add_traffic = [&](std::optional<double>& sum) {
      sum = sum.value_or(0) + found.value * kMebibyte;
    };
    switch (found.id) {
      case Graphics:
        window.graphics = share;
        break;
      case Sm:
        window.sm = share;
        break;
      case Tensor:
        window.tensor = share;
        break;
      case Dram:
        window.dram = share;
        break;
      case PcieSent:
      case PcieReceived:
        add_traffic(window.pcie_bytes_s);
        break;
      case LinkSent:
      case LinkReceived:
        add_traffic(window.link_bytes_s);
        break;
      default:
        window.video = std::max(window.video.value_or(0), share);
    }
  }
  return window;
}

std::optional<GpmWindow> GpmReader::read(GpuCalls& gpu, Nanos now) {
  if (sampled_at_ && now - *sampled_at_ < kShortestWindow) return last_;
  const auto turn = take_turn();
  if (!turn) return std::nullopt;
  for (GpmSample* sample : {&earlier_, &later_}) {
    if (*sample == nullptr) code_ = library_.call({"nvmlGpmSampleAlloc"}, sample);
    if (*sample == nullptr) return std::nullopt;
  }
  code_ = instance_ ? gpu.call({"nvmlGpmMigSampleGet"}, *instance_, later_)
                    : gpu.call({"nvmlGpmSampleGet"}, later_);
  if (code_ != Code::Success) return std::nullopt;
  const auto before = std::exchange(sampled_at_, now);
  last_ = before ? compare(*before, now) : std::nullopt;
  std::swap(earlier_, later_);
  return last_;
}

}  // namespace gputally::nvml
