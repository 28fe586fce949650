#include "plugins/cli/field_text.hpp"

namespace gputally {

Tone tone_of(const Row& row, Metric id) {
  const auto value = row.number(id);
  if (id == metric("activity") && value == static_cast<double>(Activity::Active)) return Tone::Good;
  if (id == metric("activity") && value == static_cast<double>(Activity::Idle))
    return Tone::Warning;
  if (id == metric("idle_seconds") && value > 0) return Tone::Warning;
  const bool bad =
      (id == metric("up") && value == 0) || (id == metric("cpu_starved") && value == 1);
  return bad ? Tone::Bad : Tone::Plain;
}

std::string describe(const Row& row, Metric id) {
  const auto value = row.number(id);
  if (!value) return {};
  const MetricInfo& about = info(id);
  if (about.type == Type::State) return std::string(about.words[static_cast<std::size_t>(*value)]);
  if (about.type == Type::Flag) return *value != 0 ? "yes" : "no";
  switch (about.unit) {
    case Unit::Bytes:
      return human_bytes(*value);
    case Unit::Seconds:
      return human_seconds(*value);
    case Unit::Percent:
      return fixed(*value, 0) + "%";
    case Unit::Celsius:
      return fixed(*value, 0) + " C";
    case Unit::Watts:
      return fixed(*value, 0) + " W";
    default:
      return fixed(*value, about.steps == Steps::Whole ? 0 : 2);
  }
}

Metric memory_of(const Row& holding) {
  for (const Metric id : kGpuMemoryMetrics) {
    if (holding.number(id)) return id;
  }
  return kGpuMemoryMetrics.back();
}

}  // namespace gputally
