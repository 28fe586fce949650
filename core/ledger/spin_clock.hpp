#pragma once

#include <optional>

#include "core/support/clock.hpp"

namespace gputally {

/// What one snapshot shows of how hard a GPU really works.
struct GpuEffort {
  std::optional<double> watts;
  std::optional<double> limit_watts;
  std::optional<double> memory_percent;
  std::optional<double> tensor_percent;
  std::optional<double> link_bytes_s;
};

/// Times how long one owner's GPU has looked full and done nothing, as in a hung collective.
struct SpinClock {
  /// `use` is the owner's busy share, and `storage_bytes_s` its reads and writes.
  void advance(const GpuEffort& gpu, std::optional<double> use, double storage_bytes_s,
               Nanos elapsed);

  /// It is absent while the figures allow no verdict.
  std::optional<Nanos> spinning_for;
  std::optional<double> most_watts;  ///< The most that the GPU has drawn while the owner worked.
  Nanos unbroken{};
};

}  // namespace gputally
