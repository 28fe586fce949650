#pragma once

#include <array>
#include <cstdint>

// The part of NVML's binary interface that gputally uses. A test compares every size, offset and
// constant here with NVIDIA's header, where that is installed.

namespace gputally::nvml {

enum class Code : std::int32_t {
  Success = 0,
  Uninitialized = 1,
  NotSupported = 3,
  NoPermission = 4,
  NotFound = 6,
  InsufficientSize = 7,
  DriverNotLoaded = 9,
  Timeout = 10,
  FunctionNotFound = 13,
  GpuIsLost = 15,
  ResetRequired = 16,
  OperatingSystem = 17,
  VersionMismatch = 18,
  Unknown = 999,
};

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;

constexpr unsigned kTextSize = 96;
constexpr std::uint64_t kNotAvailable = ~std::uint64_t{0};
constexpr std::uint64_t kXidEvent = 0x8;
constexpr int kCoreSensor = 0;
constexpr int kGraphicsClock = 0;
constexpr int kMemoryClock = 2;
constexpr int kCorrectedErrors = 0;
constexpr int kUncorrectedErrors = 1;
constexpr int kSinceDriverLoad = 0;
constexpr unsigned kMigEnabled = 1;

// Reasons for lowered clocks. Bit 0, an idle GPU, is no fault.
constexpr std::uint64_t kPowerReasons = 0x4;
constexpr std::uint64_t kThermalReasons = 0x20 | 0x40;
constexpr std::uint64_t kHardwareReasons = 0x8 | 0x80;
constexpr std::uint64_t kSettingReasons = 0x2 | 0x10 | 0x100;

/// A versioned structure starts with its size and version.
template <typename Structure>
constexpr unsigned version_word(unsigned version) {
  return static_cast<unsigned>(sizeof(Structure)) | (version << 24U);
}

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;  ///< With the driver's reservation.
};

struct MemoryV2 {
  unsigned version;
  std::uint64_t total;
  std::uint64_t reserved;
  std::uint64_t free;
  std::uint64_t used;
};

struct Temperature {
  unsigned version;
  int sensor;
  int celsius;
};

/// How each entry of a process list starts. Entries are 16, 24 or 32 bytes apart.
struct ProcessInfo {
  unsigned pid;
  std::uint64_t used_memory;
};

struct ProcessSample {
  unsigned pid;
  std::uint64_t unix_microseconds;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

struct Event {
  Device device;
  std::uint64_t type;
  std::uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

}  // namespace gputally::nvml
