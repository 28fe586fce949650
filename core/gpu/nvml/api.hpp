#pragma once

#include <array>
#include <cstdint>
#include <cstring>

// The part of NVML's binary interface that gputally uses. A test compares every size, offset and
// constant here with NVIDIA's header, where that is installed.

namespace gputally::nvml {

enum class Code : std::int32_t {
  Success = 0,
  Uninitialized = 1,
  InvalidArgument = 2,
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
  VersionMismatch = 18,          ///< The library and the kernel module are of different releases.
  ArgumentVersionMismatch = 25,  ///< The library does not know a structure's version.
  Unknown = 999,
};

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using GpmSample = struct OpaqueGpmSample*;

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

/// The instance ids of a process on a GPU that is not partitioned.
constexpr unsigned kNoInstance = ~0U;

/// How each entry starts in the lists of the `_v2` and `_v3` calls.
struct ProcessInfoV2 {
  unsigned pid;
  std::uint64_t used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

/// A record of nvmlDeviceGetProcessUtilization: one process's mean use since the caller's cursor.
/// Despite the field's name, the driver's clock counts from boot on some hosts.
struct ProcessSample {
  unsigned pid;
  std::uint64_t unix_microseconds;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

/// A record of nvmlDeviceGetProcessesUtilizationInfo, which knows two more engines.
struct ProcessUse {
  std::uint64_t microseconds;  ///< On the driver's clock.
  unsigned pid;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
  unsigned jpeg;
  unsigned ofa;
};

/// The argument of nvmlDeviceGetProcessesUtilizationInfo.
struct ProcessUseRequest {
  unsigned version;     ///< Must be kProcessUseVersion.
  unsigned count;       ///< The room in `records`; afterwards, how many were written or are needed.
  std::uint64_t since;  ///< A time on the driver's clock, or 0 for all that the driver has kept.
  ProcessUse* records;
};
constexpr unsigned kProcessUseVersion = version_word<ProcessUseRequest>(1);

enum class ValueType : std::int32_t {
  Double = 0,
  Unsigned = 1,
  UnsignedLong = 2,  ///< 32 bits on Windows.
  UnsignedLongLong = 3,
  LongLong = 4,
  Int = 5,
  UnsignedShort = 6,
};

/// A number of the type that a ValueType beside it names. Bytes past that type's are undefined.
struct Value {
  std::uint64_t bits;

  template <typename Number>
  [[nodiscard]] Number as() const {
    static_assert(sizeof(Number) <= sizeof(bits));
    Number number{};
    std::memcpy(&number, &bits, sizeof(number));
    return number;
  }
};

/// The engines whose history nvmlDeviceGetSamples gives, in percent.
enum class SamplingType : std::int32_t {
  Gpu = 1,
  Memory = 2,
  Encoder = 3,
  Decoder = 4,
  Jpeg = 8,
  Ofa = 9,
};

struct Sample {
  std::uint64_t microseconds;  ///< On the driver's clock. An unused entry has 0.
  Value value;
};

/// What nvmlDeviceGetFieldValues can be asked for.
enum class FieldId : std::uint32_t {
  LinkSentKib = 138,  ///< Takes a link's number or kAllLinks as its scope, as does the next.
  LinkReceivedKib = 139,
  RemappedCorrectable = 142,
  RemappedUncorrectable = 143,
  RemapPending = 144,
  RemapFailed = 145,
  PcieSentBytes = 197,  ///< Wraps, as does the next.
  PcieReceivedBytes = 198,
  RecoveryAction = 230,
};
constexpr unsigned kAllLinks = ~0U;

/// The values of FieldId::RecoveryAction.
enum class RecoveryAction : std::uint32_t {
  None = 0,
  ResetGpu = 1,
  RebootNode = 2,
  DrainPeerTraffic = 3,
  DrainAndReset = 4,
};

/// The caller sets `id` and `scope`. `value` means something only if `code` is Success.
struct FieldValue {
  FieldId id;
  unsigned scope;
  std::int64_t unix_microseconds;
  std::int64_t latency_microseconds;
  ValueType type;
  Code code;
  Value value;
};

/// GPM is the performance monitor of Hopper and later. Its version word has no size in it.
constexpr unsigned kGpmVersion = 1;

struct GpmSupport {
  unsigned version;
  unsigned supported;
};

/// Traffic is in MiB/s, and the rest in percent. Units of one kind have consecutive ids.
enum class GpmMetricId : std::uint32_t {
  Graphics = 1,  ///< The time in which any compute or graphics work ran.
  Sm = 2,
  Tensor = 5,
  Dram = 10,
  PcieSent = 20,
  PcieReceived = 21,
  FirstDecoder = 30,
  FirstJpeg = 40,
  FirstOfa = 50,
  LinkReceived = 60,
  LinkSent = 61,
};
constexpr unsigned kGpmDecoders = 8;
constexpr unsigned kGpmJpegs = 8;
constexpr unsigned kGpmOfas = 2;

/// The caller sets `id`. `value` means something only if `code` is Success.
struct GpmMetric {
  GpmMetricId id;
  Code code;
  double value;
  std::array<const char*, 3> names;
};

/// The library's own array of metrics grows with its releases, and has 333 entries in CUDA 13.2.
constexpr unsigned kGpmMetricRoom = 1024;

/// The argument of nvmlGpmMetricsGet. The two samples must be more than 100 ms apart.
struct GpmRequest {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  std::array<GpmMetric, kGpmMetricRoom> metrics;
};

/// What a MIG instance is made of.
struct Attributes {
  unsigned multiprocessors;
  unsigned copy_engines;
  unsigned decoders;
  unsigned encoders;
  unsigned jpegs;
  unsigned ofas;
  unsigned gpu_slices;
  unsigned compute_slices;
  std::uint64_t memory_mib;
};

/// How Windows drives a GPU. One in TCC mode has no performance counters.
enum class DriverModel : std::int32_t {
  Wddm = 0,
  Tcc = 1,
  Mcdm = 2,
};

struct Event {
  Device device;
  std::uint64_t type;
  std::uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

}  // namespace gputally::nvml
