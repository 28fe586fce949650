#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputally {

/// An adapter's locally unique identifier: the high half above the low.
using Luid = std::uint64_t;

/// As in `0x00000000_0x0001120B`.
std::string luid_text(Luid luid);

/// The name of an instance of a GPU counter:
/// `[pid_N_][luid_0xHIGH_0xLOW_][phys_N_][part_N_][eng_N_][engtype_TEXT][#N]`, in any letter case.
struct InstanceName {
  std::optional<std::uint32_t> pid;
  std::optional<Luid> luid;
  std::optional<std::uint32_t> phys;
  std::optional<std::uint32_t> part;
  std::optional<std::uint32_t> engine;
  std::optional<std::string> engine_type;  ///< All the rest, as the driver spells it.
  std::optional<std::uint32_t> duplicate;
};

std::optional<InstanceName> parse_instance_name(std::string_view name);

}  // namespace gputally
