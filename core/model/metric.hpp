#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gputally {

/// A position in the catalogue. `metric("name")` in catalogue.hpp gives one.
enum class Metric : std::uint8_t {};

enum class Kind : std::uint8_t {
  Device,
  DeviceXid,
  GpuEngine,
  Process,
  ProcessGpu,
  ProcessEngine,
  ProcessSyscall,
  Owner,
  OwnerGpu,
  OwnerSyscall,
  Source,
  OwnerCause,
};

/// A set of row kinds.
using Kinds = std::uint16_t;
constexpr Kinds only(Kind kind) {
  return static_cast<Kinds>(1U << static_cast<unsigned>(kind));
}

enum class Type : std::uint8_t {
  Gauge,
  Counter,  ///< Kept by the system from before gputally looked: a first reading is a baseline.
  Tally,    ///< A counter that gputally keeps, from 0: a first reading counts whole.
  Rate,     ///< Growth of `of` per second, unless a source reads it directly.
  Delta,    ///< Growth of `of` since the last report.
  Ratio,    ///< Growth of `of` over growth of `per`.
  Flag,
  State,  ///< One of `words`.
};

enum class Unit : std::uint8_t {
  None,
  Count,
  Bytes,
  Seconds,
  Milliseconds,
  Percent,
  Celsius,
  Watts,
  Joules,
  Hertz,
};

/// Raw steps to one unit. Sources and the ledger count in whole steps. A `Whole` metric is an
/// integer in every protocol, and any other a float.
enum class Steps : std::int32_t { Whole = 1, Milli = 1000, Micro = 1000000, Nano = 1000000000 };

/// How the contributors to one row combine.
enum class Rollup : std::uint8_t { Sum, Max, Min };

struct MetricInfo {
  std::string_view name;
  Kinds kinds = 0;  ///< The rows that show it.
  Type type = Type::Gauge;
  Unit unit = Unit::None;
  Steps steps = Steps::Whole;
  Rollup rollup = Rollup::Sum;
  std::string_view of = {};
  std::string_view per = {};
  std::span<const std::string_view> words = {};
  std::string_view chart = {};  ///< Empty for a total whose rate is charted.
  std::string_view help;

  [[nodiscard]] constexpr bool cumulative() const {
    return type == Type::Counter || type == Type::Tally;
  }
};

}  // namespace gputally
