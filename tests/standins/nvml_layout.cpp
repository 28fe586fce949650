// Compiles only if gputally's declarations agree with NVIDIA's header. Without it, it is empty.

#if __has_include(<nvml.h>)

#include <nvml.h>

#include <cstddef>

#include "core/gpu/nvml/api.hpp"

using namespace gputally::nvml;

#define SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs))
#define FIELD(ours, field, theirs, their_field)                           \
  static_assert(offsetof(ours, field) == offsetof(theirs, their_field) && \
                sizeof(ours::field) == sizeof(theirs::their_field))
#define VALUE(ours, theirs) \
  static_assert(static_cast<std::uint64_t>(ours) == static_cast<std::uint64_t>(theirs))

SIZE(Code, nvmlReturn_t);
SIZE(Device, nvmlDevice_t);
SIZE(EventSet, nvmlEventSet_t);
SIZE(int, nvmlClockType_t);

SIZE(PciInfo, nvmlPciInfo_t);
FIELD(PciInfo, legacy_bus_id, nvmlPciInfo_t, busIdLegacy);
FIELD(PciInfo, domain, nvmlPciInfo_t, domain);
FIELD(PciInfo, bus, nvmlPciInfo_t, bus);
FIELD(PciInfo, device, nvmlPciInfo_t, device);
FIELD(PciInfo, device_id, nvmlPciInfo_t, pciDeviceId);
FIELD(PciInfo, subsystem_id, nvmlPciInfo_t, pciSubSystemId);
FIELD(PciInfo, bus_id, nvmlPciInfo_t, busId);

SIZE(Utilization, nvmlUtilization_t);
FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
FIELD(Utilization, memory, nvmlUtilization_t, memory);

SIZE(Memory, nvmlMemory_t);
FIELD(Memory, total, nvmlMemory_t, total);
FIELD(Memory, free, nvmlMemory_t, free);
FIELD(Memory, used, nvmlMemory_t, used);

SIZE(MemoryV2, nvmlMemory_v2_t);
FIELD(MemoryV2, version, nvmlMemory_v2_t, version);
FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
FIELD(MemoryV2, reserved, nvmlMemory_v2_t, reserved);
FIELD(MemoryV2, free, nvmlMemory_v2_t, free);
FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
VALUE(version_word<MemoryV2>(2), nvmlMemory_v2);

SIZE(Temperature, nvmlTemperature_t);
FIELD(Temperature, version, nvmlTemperature_t, version);
FIELD(Temperature, sensor, nvmlTemperature_t, sensorType);
FIELD(Temperature, celsius, nvmlTemperature_t, temperature);
VALUE(version_word<Temperature>(1), nvmlTemperature_v1);

SIZE(ProcessInfo, nvmlProcessInfo_v1_t);
FIELD(ProcessInfo, pid, nvmlProcessInfo_v1_t, pid);
FIELD(ProcessInfo, used_memory, nvmlProcessInfo_v1_t, usedGpuMemory);
VALUE(24, sizeof(nvmlProcessInfo_t));
FIELD(ProcessInfo, pid, nvmlProcessInfo_t, pid);
FIELD(ProcessInfo, used_memory, nvmlProcessInfo_t, usedGpuMemory);

SIZE(ProcessSample, nvmlProcessUtilizationSample_t);
FIELD(ProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
FIELD(ProcessSample, unix_microseconds, nvmlProcessUtilizationSample_t, timeStamp);
FIELD(ProcessSample, sm, nvmlProcessUtilizationSample_t, smUtil);
FIELD(ProcessSample, memory, nvmlProcessUtilizationSample_t, memUtil);
FIELD(ProcessSample, encoder, nvmlProcessUtilizationSample_t, encUtil);
FIELD(ProcessSample, decoder, nvmlProcessUtilizationSample_t, decUtil);

SIZE(Event, nvmlEventData_t);
FIELD(Event, device, nvmlEventData_t, device);
FIELD(Event, type, nvmlEventData_t, eventType);
FIELD(Event, data, nvmlEventData_t, eventData);
FIELD(Event, gpu_instance, nvmlEventData_t, gpuInstanceId);
FIELD(Event, compute_instance, nvmlEventData_t, computeInstanceId);

VALUE(Code::Success, NVML_SUCCESS);
VALUE(Code::Uninitialized, NVML_ERROR_UNINITIALIZED);
VALUE(Code::NotSupported, NVML_ERROR_NOT_SUPPORTED);
VALUE(Code::NoPermission, NVML_ERROR_NO_PERMISSION);
VALUE(Code::NotFound, NVML_ERROR_NOT_FOUND);
VALUE(Code::InsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
VALUE(Code::DriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED);
VALUE(Code::Timeout, NVML_ERROR_TIMEOUT);
VALUE(Code::FunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);
VALUE(Code::GpuIsLost, NVML_ERROR_GPU_IS_LOST);
VALUE(Code::ResetRequired, NVML_ERROR_RESET_REQUIRED);
VALUE(Code::OperatingSystem, NVML_ERROR_OPERATING_SYSTEM);
VALUE(Code::VersionMismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
VALUE(Code::Unknown, NVML_ERROR_UNKNOWN);

VALUE(kTextSize, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
VALUE(kTextSize, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
VALUE(kNotAvailable, NVML_VALUE_NOT_AVAILABLE);
VALUE(kXidEvent, nvmlEventTypeXidCriticalError);
VALUE(kCoreSensor, NVML_TEMPERATURE_GPU);
VALUE(kGraphicsClock, NVML_CLOCK_GRAPHICS);
VALUE(kMemoryClock, NVML_CLOCK_MEM);
VALUE(kCorrectedErrors, NVML_MEMORY_ERROR_TYPE_CORRECTED);
VALUE(kUncorrectedErrors, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
VALUE(kSinceDriverLoad, NVML_VOLATILE_ECC);
VALUE(kMigEnabled, NVML_DEVICE_MIG_ENABLE);
VALUE(kPowerReasons, nvmlClocksEventReasonSwPowerCap);
VALUE(kThermalReasons,
      nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
VALUE(kHardwareReasons,
      nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
VALUE(kSettingReasons, nvmlClocksEventReasonApplicationsClocksSetting |
                           nvmlClocksEventReasonSyncBoost |
                           nvmlClocksEventReasonDisplayClockSetting);

#endif
