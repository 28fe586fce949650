// Compiles only if gputally's declarations agree with NVIDIA's header. Without it, it is empty.

#if __has_include(<nvml.h>)

#include <nvml.h>

#include <climits>
#include <cstddef>
#include <type_traits>

#include "core/gpu/nvml/api.hpp"

using namespace gputally::nvml;

#define SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs))
#define FIELD(ours, field, theirs, their_field)                           \
  static_assert(offsetof(ours, field) == offsetof(theirs, their_field) && \
                sizeof(ours::field) == sizeof(theirs::their_field))
#define POINTER(ours, field, theirs, their_field)                         \
  static_assert(offsetof(ours, field) == offsetof(theirs, their_field) && \
                std::is_pointer_v<decltype(ours::field)> &&               \
                std::is_pointer_v<decltype(theirs::their_field)>)
#define VALUE(ours, theirs) \
  static_assert(static_cast<std::uint64_t>(ours) == static_cast<std::uint64_t>(theirs))

SIZE(Code, nvmlReturn_t);
SIZE(Device, nvmlDevice_t);
SIZE(EventSet, nvmlEventSet_t);
SIZE(GpmSample, nvmlGpmSample_t);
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

SIZE(ProcessInfoV2, nvmlProcessInfo_v2_t);
FIELD(ProcessInfoV2, pid, nvmlProcessInfo_v2_t, pid);
FIELD(ProcessInfoV2, used_memory, nvmlProcessInfo_v2_t, usedGpuMemory);
FIELD(ProcessInfoV2, gpu_instance, nvmlProcessInfo_v2_t, gpuInstanceId);
FIELD(ProcessInfoV2, compute_instance, nvmlProcessInfo_v2_t, computeInstanceId);

SIZE(ProcessUse, nvmlProcessUtilizationInfo_v1_t);
FIELD(ProcessUse, microseconds, nvmlProcessUtilizationInfo_v1_t, timeStamp);
FIELD(ProcessUse, pid, nvmlProcessUtilizationInfo_v1_t, pid);
FIELD(ProcessUse, sm, nvmlProcessUtilizationInfo_v1_t, smUtil);
FIELD(ProcessUse, memory, nvmlProcessUtilizationInfo_v1_t, memUtil);
FIELD(ProcessUse, encoder, nvmlProcessUtilizationInfo_v1_t, encUtil);
FIELD(ProcessUse, decoder, nvmlProcessUtilizationInfo_v1_t, decUtil);
FIELD(ProcessUse, jpeg, nvmlProcessUtilizationInfo_v1_t, jpgUtil);
FIELD(ProcessUse, ofa, nvmlProcessUtilizationInfo_v1_t, ofaUtil);

SIZE(ProcessUseRequest, nvmlProcessesUtilizationInfo_v1_t);
FIELD(ProcessUseRequest, version, nvmlProcessesUtilizationInfo_v1_t, version);
FIELD(ProcessUseRequest, count, nvmlProcessesUtilizationInfo_v1_t, processSamplesCount);
FIELD(ProcessUseRequest, since, nvmlProcessesUtilizationInfo_v1_t, lastSeenTimeStamp);
POINTER(ProcessUseRequest, records, nvmlProcessesUtilizationInfo_v1_t, procUtilArray);
VALUE(kProcessUseVersion, nvmlProcessesUtilizationInfo_v1);

SIZE(Value, nvmlValue_t);
VALUE(alignof(Value), alignof(nvmlValue_t));
SIZE(ValueType, nvmlValueType_t);
VALUE(ValueType::Double, NVML_VALUE_TYPE_DOUBLE);
VALUE(ValueType::Unsigned, NVML_VALUE_TYPE_UNSIGNED_INT);
VALUE(ValueType::UnsignedLong, NVML_VALUE_TYPE_UNSIGNED_LONG);
VALUE(ValueType::UnsignedLongLong, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
VALUE(ValueType::LongLong, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
VALUE(ValueType::Int, NVML_VALUE_TYPE_SIGNED_INT);
VALUE(ValueType::UnsignedShort, NVML_VALUE_TYPE_UNSIGNED_SHORT);

SIZE(Sample, nvmlSample_t);
FIELD(Sample, microseconds, nvmlSample_t, timeStamp);
FIELD(Sample, value, nvmlSample_t, sampleValue);
SIZE(SamplingType, nvmlSamplingType_t);
VALUE(SamplingType::Gpu, NVML_GPU_UTILIZATION_SAMPLES);
VALUE(SamplingType::Memory, NVML_MEMORY_UTILIZATION_SAMPLES);
VALUE(SamplingType::Encoder, NVML_ENC_UTILIZATION_SAMPLES);
VALUE(SamplingType::Decoder, NVML_DEC_UTILIZATION_SAMPLES);
VALUE(SamplingType::Jpeg, NVML_JPG_UTILIZATION_SAMPLES);
VALUE(SamplingType::Ofa, NVML_OFA_UTILIZATION_SAMPLES);

SIZE(FieldValue, nvmlFieldValue_t);
FIELD(FieldValue, id, nvmlFieldValue_t, fieldId);
FIELD(FieldValue, scope, nvmlFieldValue_t, scopeId);
FIELD(FieldValue, unix_microseconds, nvmlFieldValue_t, timestamp);
FIELD(FieldValue, latency_microseconds, nvmlFieldValue_t, latencyUsec);
FIELD(FieldValue, type, nvmlFieldValue_t, valueType);
FIELD(FieldValue, code, nvmlFieldValue_t, nvmlReturn);
FIELD(FieldValue, value, nvmlFieldValue_t, value);
VALUE(FieldId::LinkSentKib, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
VALUE(FieldId::LinkReceivedKib, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
VALUE(FieldId::RemappedCorrectable, NVML_FI_DEV_REMAPPED_COR);
VALUE(FieldId::RemappedUncorrectable, NVML_FI_DEV_REMAPPED_UNC);
VALUE(FieldId::RemapPending, NVML_FI_DEV_REMAPPED_PENDING);
VALUE(FieldId::RemapFailed, NVML_FI_DEV_REMAPPED_FAILURE);
VALUE(FieldId::PcieSentBytes, NVML_FI_DEV_PCIE_COUNT_TX_BYTES);
VALUE(FieldId::PcieReceivedBytes, NVML_FI_DEV_PCIE_COUNT_RX_BYTES);
VALUE(FieldId::RecoveryAction, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
SIZE(RecoveryAction, nvmlDeviceGpuRecoveryAction_t);
VALUE(RecoveryAction::None, NVML_GPU_RECOVERY_ACTION_NONE);
VALUE(RecoveryAction::ResetGpu, NVML_GPU_RECOVERY_ACTION_GPU_RESET);
VALUE(RecoveryAction::RebootNode, NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
VALUE(RecoveryAction::DrainPeerTraffic, NVML_GPU_RECOVERY_ACTION_DRAIN_P2P);
VALUE(RecoveryAction::DrainAndReset, NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET);
// The header gives these two in its prose alone.
VALUE(kAllLinks, UINT_MAX);
VALUE(kNoInstance, 0xFFFFFFFF);

SIZE(GpmSupport, nvmlGpmSupport_t);
FIELD(GpmSupport, version, nvmlGpmSupport_t, version);
FIELD(GpmSupport, supported, nvmlGpmSupport_t, isSupportedDevice);
VALUE(kGpmVersion, NVML_GPM_SUPPORT_VERSION);

SIZE(GpmMetric, nvmlGpmMetric_t);
FIELD(GpmMetric, id, nvmlGpmMetric_t, metricId);
FIELD(GpmMetric, code, nvmlGpmMetric_t, nvmlReturn);
FIELD(GpmMetric, value, nvmlGpmMetric_t, value);
FIELD(GpmMetric, names, nvmlGpmMetric_t, metricInfo);
SIZE(GpmMetricId, nvmlGpmMetricId_t);
VALUE(GpmMetricId::Graphics, NVML_GPM_METRIC_GRAPHICS_UTIL);
VALUE(GpmMetricId::Sm, NVML_GPM_METRIC_SM_UTIL);
VALUE(GpmMetricId::Tensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
VALUE(GpmMetricId::Dram, NVML_GPM_METRIC_DRAM_BW_UTIL);
VALUE(GpmMetricId::PcieSent, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
VALUE(GpmMetricId::PcieReceived, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
VALUE(GpmMetricId::FirstDecoder, NVML_GPM_METRIC_NVDEC_0_UTIL);
VALUE(GpmMetricId::FirstJpeg, NVML_GPM_METRIC_NVJPG_0_UTIL);
VALUE(GpmMetricId::FirstOfa, NVML_GPM_METRIC_NVOFA_0_UTIL);
VALUE(GpmMetricId::LinkReceived, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);
VALUE(GpmMetricId::LinkSent, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);
VALUE(kGpmDecoders, NVML_GPM_METRIC_NVDEC_7_UTIL - NVML_GPM_METRIC_NVDEC_0_UTIL + 1);
VALUE(kGpmJpegs, NVML_GPM_METRIC_NVJPG_7_UTIL - NVML_GPM_METRIC_NVJPG_0_UTIL + 1);
VALUE(kGpmOfas, NVML_GPM_METRIC_NVOFA_1_UTIL - NVML_GPM_METRIC_NVOFA_0_UTIL + 1);

FIELD(GpmRequest, version, nvmlGpmMetricsGet_t, version);
FIELD(GpmRequest, count, nvmlGpmMetricsGet_t, numMetrics);
POINTER(GpmRequest, earlier, nvmlGpmMetricsGet_t, sample1);
POINTER(GpmRequest, later, nvmlGpmMetricsGet_t, sample2);
VALUE(offsetof(GpmRequest, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
static_assert(sizeof(GpmRequest) >= sizeof(nvmlGpmMetricsGet_t));
VALUE(kGpmVersion, NVML_GPM_METRICS_GET_VERSION);

SIZE(Attributes, nvmlDeviceAttributes_t);
FIELD(Attributes, multiprocessors, nvmlDeviceAttributes_t, multiprocessorCount);
FIELD(Attributes, copy_engines, nvmlDeviceAttributes_t, sharedCopyEngineCount);
FIELD(Attributes, decoders, nvmlDeviceAttributes_t, sharedDecoderCount);
FIELD(Attributes, encoders, nvmlDeviceAttributes_t, sharedEncoderCount);
FIELD(Attributes, jpegs, nvmlDeviceAttributes_t, sharedJpegCount);
FIELD(Attributes, ofas, nvmlDeviceAttributes_t, sharedOfaCount);
FIELD(Attributes, gpu_slices, nvmlDeviceAttributes_t, gpuInstanceSliceCount);
FIELD(Attributes, compute_slices, nvmlDeviceAttributes_t, computeInstanceSliceCount);
FIELD(Attributes, memory_mib, nvmlDeviceAttributes_t, memorySizeMB);

SIZE(DriverModel, nvmlDriverModel_t);
VALUE(DriverModel::Wddm, NVML_DRIVER_WDDM);
VALUE(DriverModel::Tcc, NVML_DRIVER_WDM);
VALUE(DriverModel::Mcdm, NVML_DRIVER_MCDM);

SIZE(Event, nvmlEventData_t);
FIELD(Event, device, nvmlEventData_t, device);
FIELD(Event, type, nvmlEventData_t, eventType);
FIELD(Event, data, nvmlEventData_t, eventData);
FIELD(Event, gpu_instance, nvmlEventData_t, gpuInstanceId);
FIELD(Event, compute_instance, nvmlEventData_t, computeInstanceId);

VALUE(Code::Success, NVML_SUCCESS);
VALUE(Code::Uninitialized, NVML_ERROR_UNINITIALIZED);
VALUE(Code::InvalidArgument, NVML_ERROR_INVALID_ARGUMENT);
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
VALUE(Code::ArgumentVersionMismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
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
