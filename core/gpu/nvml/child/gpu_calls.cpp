#include "core/gpu/nvml/child/gpu_calls.hpp"

namespace gputally::nvml {
namespace {

constexpr std::uint64_t kMostNumber = std::uint64_t{1} << 52U;

}  // namespace

Health explain(Code code) {
  if (is_refusal(code)) {
    return {Status::Denied, Cause::DeviceAccess,
            "grant this user and its cgroup access to /dev/nvidia*"};
  }
  if (code == Code::DriverNotLoaded) {
    return {Status::Absent, Cause::DriverNotLoaded, "the NVIDIA kernel module is not loaded"};
  }
  if (code == Code::VersionMismatch) {
    return {Status::Failed, Cause::VersionMismatch,
            "NVML and the NVIDIA kernel module differ in version, as after a driver upgrade: "
            "reload the module; gputally keeps trying"};
  }
  return {Status::Failed, Cause::DriverError,
          "NVML answers with code " + std::to_string(static_cast<int>(code))};
}

std::optional<double> to_number(ValueType type, Value value) {
  double number = -1;
  switch (type) {
    case ValueType::Double:
      number = value.as<double>();
      break;
    case ValueType::Unsigned:
      number = value.as<unsigned>();
      break;
    case ValueType::UnsignedLong:
      number = static_cast<double>(value.as<unsigned long>());
      break;
    case ValueType::UnsignedLongLong:
    case ValueType::LongLong:
      number = static_cast<double>(value.as<std::int64_t>());
      break;
    case ValueType::Int:
      number = value.as<int>();
      break;
    case ValueType::UnsignedShort:
      number = value.as<unsigned short>();
      break;
  }
  return number >= 0 && number < 1e18 ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> GpuCalls::scaled(std::uint64_t value, std::int64_t factor) {
  if (value >= kMostNumber) return std::nullopt;
  return static_cast<std::int64_t>(value) * factor;
}

std::string GpuCalls::text(const char* name) {
  std::array<char, kTextSize + 1> buffer{};
  return ask({name}, buffer.data(), kTextSize) ? buffer.data() : "";
}

void GpuCalls::note(Code code) {
  answered_ = answered_ || code == Code::Success || code == Code::NotSupported;
  lost_ = code == Code::GpuIsLost;
  needs_reset_ = needs_reset_ || code == Code::ResetRequired;
  needs_restart_ = needs_restart_ || code == Code::Uninitialized || code == Code::DriverNotLoaded ||
                   code == Code::VersionMismatch;
}

}  // namespace gputally::nvml
