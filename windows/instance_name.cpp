#include "windows/instance_name.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

using Number = std::optional<std::uint32_t>;

constexpr std::array<std::pair<std::string_view, Number InstanceName::*>, 4> kNumbers{{
    {"pid", &InstanceName::pid},
    {"phys", &InstanceName::phys},
    {"part", &InstanceName::part},
    {"eng", &InstanceName::engine},
}};

Number take_half(std::string_view& name) {
  const std::string word = lower_case(take_until(name, '_'));
  return word.starts_with("0x") ? parse_number<std::uint32_t>(word.substr(2), 16) : std::nullopt;
}

std::string half_text(std::uint64_t half) {
  std::string digits = hex(half, 8);
  for (char& c : digits) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  return "0x" + digits;
}

}  // namespace

std::string luid_text(Luid luid) {
  return half_text(luid >> 32U) + '_' + half_text(luid & 0xFFFFFFFFU);
}

std::optional<InstanceName> parse_instance_name(std::string_view name) {
  InstanceName parsed;
  if (const auto mark = name.rfind('#'); mark != std::string_view::npos) {
    parsed.duplicate = parse_number<std::uint32_t>(name.substr(mark + 1));
    if (parsed.duplicate) name = name.substr(0, mark);
  }
  if (name.empty()) return std::nullopt;
  while (!name.empty()) {
    const std::string key = lower_case(take_until(name, '_'));
    if (key == "engtype") {
      parsed.engine_type = std::exchange(name, {});
    } else if (key == "luid") {
      const Number high = take_half(name);
      const Number low = take_half(name);
      if (!high || !low || parsed.luid) return std::nullopt;
      parsed.luid = (Luid{*high} << 32U) | *low;
    } else {
      const auto known =
          std::ranges::find(kNumbers, key, [](const auto& one) { return one.first; });
      if (known == kNumbers.end() || parsed.*known->second) return std::nullopt;
      parsed.*known->second = parse_number<std::uint32_t>(take_until(name, '_'));
      if (!(parsed.*known->second)) return std::nullopt;
    }
  }
  return parsed;
}

}  // namespace gputally
