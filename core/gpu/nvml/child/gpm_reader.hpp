#pragma once

#include "core/gpu/nvml/child/gpu_calls.hpp"
#include "core/support/clock.hpp"

namespace gputally::nvml {

/// What the performance monitor of Hopper and later measured between two samples.
struct GpmWindow {
  Nanos from{};
  Nanos until{};
  /// Shares from 0 to 1. `video` is that of the busiest decoder, JPEG or optical flow unit.
  std::optional<double> graphics;
  std::optional<double> sm;
  std::optional<double> tensor;
  std::optional<double> dram;
  std::optional<double> video;
  std::optional<double> pcie_bytes_s;
  std::optional<double> link_bytes_s;
};

/// Reads GPM for one GPU or MIG instance.
class GpmReader {
 public:
  GpmReader(const Library& library, std::optional<unsigned> instance)
      : library_(library), instance_(instance) {}
  GpmReader(const GpmReader&) = delete;
  GpmReader& operator=(const GpmReader&) = delete;
  ~GpmReader();

  /// The window since the last call that took a sample. `gpu` is the whole GPU's, also under MIG.
  std::optional<GpmWindow> read(GpuCalls& gpu, Nanos now);
  /// The code of the last attempt to take a sample.
  [[nodiscard]] Code code() const { return code_; }

 private:
  [[nodiscard]] std::optional<GpmWindow> compare(Nanos from, Nanos until) const;

  const Library& library_;
  std::optional<unsigned> instance_;
  GpmSample earlier_ = nullptr;
  GpmSample later_ = nullptr;
  std::optional<Nanos> sampled_at_;
  std::optional<GpmWindow> last_;
  Code code_ = Code::Success;
};

}  // namespace gputally::nvml
