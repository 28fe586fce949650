// The stand-in's calls for GPM and for field values. Unlike the ring, these count all work exactly.

#include <atomic>
#include <cmath>

#include "files.hpp"
#include "gate.hpp"

using namespace gputally::nvml;
using namespace gputally::standin;

namespace {

constexpr Micros kGpmRefresh = 100 * kMillisecond;
constexpr double kMib = 1 << 20;

struct TakenSample {
  Device device = nullptr;
  Micros time = 0;
};

/// GPM is for one thread at a time, so the log shows when two were in it at once.
class GpmCaller {
 public:
  GpmCaller() {
    if (inside++ > 0) append_line(".calls", "gpm:overlap");
  }
  GpmCaller(const GpmCaller&) = delete;
  GpmCaller& operator=(const GpmCaller&) = delete;
  ~GpmCaller() { --inside; }

 private:
  static inline std::atomic<int> inside = 0;
};

Code take_sample(const Scenario& scenario, const Gpu& gpu, Device device, GpmSample out) {
  if (!gpu.flag("gpm")) return Code::NotSupported;
  if (out == nullptr) return Code::InvalidArgument;
  *reinterpret_cast<TakenSample*>(out) = {device, scenario.now()};
  return Code::Success;
}

/// The GPU has one unit of each video engine, and counts traffic for the whole GPU alone.
std::optional<double> gpm_value(const Gpu& gpu, GpmMetricId id, Micros from, Micros until) {
  struct Meaning {
    GpmMetricId id;
    Figure figure;
    bool is_traffic = false;
  };
  using enum GpmMetricId;
  constexpr std::array<Meaning, 11> kMeanings{{
      {Graphics, &Load::sm},
      {Sm, &Load::sm_active},
      {Tensor, &Load::tensor},
      {Dram, &Load::dram},
      {FirstDecoder, &Load::decoder},
      {FirstJpeg, &Load::jpeg},
      {FirstOfa, &Load::ofa},
      {PcieSent, &Load::pcie_sent, true},
      {PcieReceived, &Load::pcie_received, true},
      {LinkSent, &Load::link_sent, true},
      {LinkReceived, &Load::link_received, true},
  }};
  for (const Meaning& meaning : kMeanings) {
    if (meaning.id != id || (meaning.is_traffic && gpu.is_instance)) continue;
    const double mean = gpu.model.true_mean(meaning.figure, from, until);
    return meaning.is_traffic ? mean / kMib : std::min(mean, 100.0);
  }
  return std::nullopt;
}

void set_value(FieldValue& field, std::uint64_t number, std::uint64_t bits) {
  field.code = Code::Success;
  field.type = bits <= 32 ? ValueType::Unsigned : ValueType::UnsignedLongLong;
  field.value.bits = bits < 64 ? number % (std::uint64_t{1} << bits) : number;
  // The bytes beyond a value's type are undefined.
  if (bits <= 32) field.value.bits |= std::uint64_t{0xA5A5A5A5} << 32U;
}

void fill(FieldValue& field, const Gpu& gpu, Micros now) {
  field = {.id = field.id, .scope = field.scope, .unix_microseconds = now};
  field.code = Code::NotSupported;
  const auto plain = [&](const char* key) {
    if (gpu.numbers.contains(key)) set_value(field, gpu.number(key), 32);
  };
  const auto bytes = [&](Figure rate) {
    return static_cast<std::uint64_t>(std::llround(gpu.model.true_total(rate, 0, now)));
  };
  const auto pcie = [&](Figure rate) {
    if (gpu.flag("counts_traffic")) set_value(field, bytes(rate), gpu.number("pcie_bits", 32));
  };
  // The traffic is spread evenly over four links.
  const auto link = [&](Figure rate) {
    if (!gpu.flag("counts_traffic") || (field.scope >= 4 && field.scope != kAllLinks)) return;
    set_value(field, bytes(rate) / 1024 / (field.scope == kAllLinks ? 1 : 4), 64);
  };
  switch (field.id) {
    case FieldId::LinkSentKib:
      return link(&Load::link_sent);
    case FieldId::LinkReceivedKib:
      return link(&Load::link_received);
    case FieldId::PcieSentBytes:
      return pcie(&Load::pcie_sent);
    case FieldId::PcieReceivedBytes:
      return pcie(&Load::pcie_received);
    case FieldId::RemappedCorrectable:
      return plain("remapped_correctable");
    case FieldId::RemappedUncorrectable:
      return plain("remapped_uncorrectable");
    case FieldId::RemapPending:
      return plain("remap_pending");
    case FieldId::RemapFailed:
      return plain("remap_failed");
    case FieldId::RecoveryAction:
      return plain("recovery_action");
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Code nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  return on_device(device, "fields", [&](const Scenario& scenario, const Gpu& gpu) {
    if (fields == nullptr) return Code::InvalidArgument;
    const Micros now = scenario.now();
    for (int i = 0; i < count; ++i) fill(fields[i], gpu, now);
    return Code::Success;
  });
}

Code nvmlGpmQueryDeviceSupport(Device device, GpmSupport* out) {
  return on_device(device, "gpm:support", [&](const Scenario&, const Gpu& gpu) {
    if (out->version != kGpmVersion) return Code::ArgumentVersionMismatch;
    out->supported = gpu.flag("gpm") ? 1 : 0;
    return Code::Success;
  });
}

Code nvmlGpmSampleAlloc(GpmSample* out) {
  if (out == nullptr) return Code::InvalidArgument;
  append_line(".calls", "gpm:alloc");
  *out = reinterpret_cast<GpmSample>(new TakenSample);
  return Code::Success;
}

Code nvmlGpmSampleFree(GpmSample sample) {
  if (sample == nullptr) return Code::InvalidArgument;
  append_line(".calls", "gpm:free");
  delete reinterpret_cast<TakenSample*>(sample);
  return Code::Success;
}

Code nvmlGpmSampleGet(Device device, GpmSample out) {
  const GpmCaller caller;
  return on_device(device, "gpm:sample", [&](const Scenario& scenario, const Gpu& gpu) {
    return take_sample(scenario, gpu, device, out);
  });
}

Code nvmlGpmMigSampleGet(Device device, unsigned id, GpmSample out) {
  const GpmCaller caller;
  return on_device(device, "gpm:mig", [&](const Scenario& scenario, const Gpu& gpu) {
    for (std::size_t slot = 0; slot < gpu.instances.size(); ++slot) {
      if (gpu.instances[slot].number("id") != id) continue;
      return take_sample(scenario, gpu, handle_of(index_of(device), slot + 1), out);
    }
    return Code::InvalidArgument;
  });
}

Code nvmlGpmMetricsGet(GpmRequest* request) {
  const GpmCaller caller;
  return on_library("gpm:metrics", [&](const Scenario& scenario) {
    if (request->version != kGpmVersion) return Code::ArgumentVersionMismatch;
    const auto* earlier = reinterpret_cast<const TakenSample*>(request->earlier);
    const auto* later = reinterpret_cast<const TakenSample*>(request->later);
    if (earlier == nullptr || later == nullptr) return Code::InvalidArgument;
    const Gpu* gpu = find_gpu(scenario, later->device);
    if (gpu == nullptr || earlier->device != later->device || request->count == 0 ||
        request->count > kGpmMetricRoom || later->time - earlier->time <= kGpmRefresh) {
      return Code::InvalidArgument;
    }
    for (unsigned i = 0; i < request->count; ++i) {
      GpmMetric& metric = request->metrics[i];
      const auto value = gpm_value(*gpu, metric.id, earlier->time, later->time);
      metric = {metric.id, value ? Code::Success : Code::NotSupported,
                value.value_or(std::nan(""))};
    }
    return Code::Success;
  });
}
}
// NOLINTEND(readability-identifier-naming)
