#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/snapshot.hpp"

namespace gputally {

/// A DRM descriptor's usage, as the kernel's drm-usage-stats document defines it. Its file
/// has lines such as `drm-engine-gfx: 25662044495 ns` and `drm-resident-vram: 2068 KiB`.
struct Fdinfo {
  /// Numbers by the name of an engine or a memory region.
  using Numbers = std::map<std::string, std::int64_t, std::less<>>;

  std::string driver;
  std::string pdev;
  std::optional<std::uint64_t> client_id;
  Numbers engine_ns;
  Numbers capacity;
  Numbers cycles;
  Numbers total_cycles;
  Numbers max_hertz;
  Numbers resident_bytes;  ///< Older kernels call these `drm-memory-`.
  Numbers total_bytes;
  Numbers shared_bytes;
  /// The form of amdgpu before Linux 5.19, whose percentages are too rough to call a job idle.
  bool old_amdgpu = false;
  /// A line was cut off or made no sense, so what is missing may not be 0.
  bool malformed = false;
};

Fdinfo parse_fdinfo(std::string_view text);

/// The client's memory and engines, and whether they can be trusted to show all of its use.
ClientSample to_client(const Fdinfo& fdinfo);

}  // namespace gputally
