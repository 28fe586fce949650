#include "nvml_probe.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <utility>

#include "core/gpu/nvml/api.hpp"
#include "driver_library.hpp"
#include "results.hpp"

namespace gputally::hardware {
namespace {

using Json = nlohmann::ordered_json;
using nvml::SamplingType;

constexpr unsigned kRoom = 1024;

/// The entries that a call says it wrote, as far as there was room for them.
template <typename Entry>
std::span<const Entry> written(const std::vector<Entry>& entries, unsigned count) {
  return std::span(entries).first(std::min(count, kRoom));
}

class Probe {
 public:
  /// Gives the GPU's UUID.
  std::string attach(const std::string& pci_address) {
    require("nvmlInit_v2");
    require("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &device_);
    text("nvmlSystemGetDriverVersion");
    text("nvmlDeviceGetName", device_);
    number<int>("nvmlDeviceGetPersistenceMode");
    two_numbers("nvmlDeviceGetMigMode");
    nvml::GpmSupport support{nvml::kGpmVersion};
    ask("nvmlGpmQueryDeviceSupport", device_, &support);
    write([&] { return support.supported; });
    has_gpm_ = support.supported != 0;
    std::string uuid = text("nvmlDeviceGetUUID", device_);
    if (uuid.empty()) throw std::runtime_error("NVML gives the GPU no UUID");
    return uuid;
  }

  void round() {
    // The moving cursor is the time of the newest tick that the last round saw, as a monitor's is.
    const auto moving = static_cast<Micros>(newest_);
    read_ring("0", 0);
    read_ring("1s", driver_time() - kSecond);
    read_ring("10s", driver_time() - 10 * kSecond);
    read_ring("moving", moving);
    for (const auto type : {SamplingType::Memory, SamplingType::Encoder, SamplingType::Decoder,
                            SamplingType::Jpeg, SamplingType::Ofa}) {
      read_history(type, "moving", static_cast<std::uint64_t>(moving));
    }
    instances_.clear();
    read_list("nvmlDeviceGetComputeRunningProcesses_v2");
    read_list("nvmlDeviceGetGraphicsRunningProcesses_v2");
    read_list("nvmlDeviceGetMPSComputeRunningProcesses_v2");
    read_figures();
    read_fields();
    if (!has_gpm_) return;
    read_gpm(nvml::kNoInstance);
    for (const unsigned instance : instances_) read_gpm(instance);
  }

 private:
  struct GpmPair {
    std::array<nvml::GpmSample, 2> samples{};
    bool has_earlier = false;
  };

  /// Makes a call, and begins its line. True if it succeeded.
  template <typename... Arguments>
  bool ask(const char* name, Arguments... arguments) {
    const Micros wall = unix_time();
    const Micros began = boot_time();
    const int code = library_.call(name, arguments...);
    const Micros took = boot_time() - began;
    line_ = {
        {"call", name}, {"unix_us", wall}, {"boot_us", began}, {"took_us", took}, {"code", code}};
    return code == 0;
  }

  /// Ends the last call's line, with the answer if it succeeded.
  void write(const std::function<Json()>& answer = nullptr) {
    if (answer && line_["code"] == 0) line_["answer"] = answer();
    file_ << line_.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }

  template <typename... Arguments>
  void require(const char* name, Arguments... arguments) {
    const bool succeeded = ask(name, arguments...);
    write();
    if (!succeeded) throw std::runtime_error(name + (" gives code " + line_["code"].dump()));
  }

  template <typename... Arguments>
  std::string text(const char* name, Arguments... arguments) {
    std::array<char, nvml::kTextSize + 1> buffer{};
    ask(name, arguments..., buffer.data(), nvml::kTextSize);
    write([&] { return buffer.data(); });
    return buffer.data();
  }

  template <typename Number, typename... Arguments>
  void number(const char* name, Arguments... arguments) {
    Number value{};
    ask(name, device_, arguments..., &value);
    write([&] { return value; });
  }

  void two_numbers(const char* name) {
    std::array<unsigned, 2> values{};
    ask(name, device_, &values.front(), &values.back());
    write([&] { return values; });
  }

  /// The present on whichever clock the driver's times have been nearer to.
  [[nodiscard]] Micros driver_time() const {
    const bool from_boot = newest_ != 0 && static_cast<Micros>(newest_) < unix_time() / 2;
    return from_boot ? boot_time() : unix_time();
  }

  void note_cursor(const char* name, std::uint64_t cursor) {
    line_["cursor"] = name;
    line_["cursor_us"] = cursor;
  }

  void read_ring(const char* cursor_name, Micros time) {
    const auto cursor = static_cast<std::uint64_t>(std::max(time, Micros{0}));
    std::vector<nvml::ProcessSample> old(kRoom);
    unsigned count = kRoom;
    ask("nvmlDeviceGetProcessUtilization", device_, old.data(), &count, cursor);
    note_cursor(cursor_name, cursor);
    write([&] {
      Json records = Json::array();
      for (const auto& [pid, stamp, sm, memory, encoder, decoder] : written(old, count)) {
        records.push_back({stamp, pid, sm, memory, encoder, decoder});
        if (!has_history_) newest_ = std::max(newest_, stamp);
      }
      return records;
    });

    std::vector<nvml::ProcessUse> uses(kRoom);
    nvml::ProcessUseRequest request{nvml::kProcessUseVersion, kRoom, cursor, uses.data()};
    ask("nvmlDeviceGetProcessesUtilizationInfo", device_, &request);
    note_cursor(cursor_name, cursor);
    write([&] {
      Json records = Json::array();
      for (const nvml::ProcessUse& use : written(uses, request.count)) {
        records.push_back({use.microseconds, use.pid, use.sm, use.memory, use.encoder, use.decoder,
                           use.jpeg, use.ofa});
        if (!has_history_) newest_ = std::max(newest_, use.microseconds);
      }
      return records;
    });
    read_history(SamplingType::Gpu, cursor_name, cursor);
  }

  void read_history(SamplingType type, const char* cursor_name, std::uint64_t cursor) {
    std::vector<nvml::Sample> samples(kRoom);
    unsigned count = kRoom;
    nvml::ValueType value_type{};
    ask("nvmlDeviceGetSamples", device_, type, cursor, &value_type, &count, samples.data());
    note_cursor(cursor_name, cursor);
    line_["type"] = type;
    line_["value_type"] = value_type;
    write([&] {
      Json ticks = Json::array();
      for (const nvml::Sample& sample : written(samples, count)) {
        ticks.push_back({sample.microseconds, sample.value.as<unsigned>()});
        if (type != SamplingType::Gpu || sample.microseconds == 0) continue;
        newest_ = std::max(newest_, sample.microseconds);
        has_history_ = true;
      }
      return ticks;
    });
  }

  void read_list(const char* name) {
    // Some drivers write larger entries than they declare.
    std::vector<nvml::ProcessInfoV2> processes(std::size_t{2} * kRoom);
    unsigned count = kRoom;
    ask(name, device_, &count, processes.data());
    write([&] {
      Json entries = Json::array();
      for (const auto& [pid, bytes, instance, compute_instance] : written(processes, count)) {
        entries.push_back({pid, bytes, instance, compute_instance});
        if (instance != nvml::kNoInstance) instances_.insert(instance);
      }
      return entries;
    });
  }

  void read_figures() {
    nvml::Utilization rates{};
    ask("nvmlDeviceGetUtilizationRates", device_, &rates);
    write([&] { return Json{rates.gpu, rates.memory}; });
    two_numbers("nvmlDeviceGetEncoderUtilization");
    two_numbers("nvmlDeviceGetDecoderUtilization");
    nvml::MemoryV2 memory{nvml::version_word<nvml::MemoryV2>(2)};
    ask("nvmlDeviceGetMemoryInfo_v2", device_, &memory);
    write([&] { return Json{memory.total, memory.reserved, memory.free, memory.used}; });
    number<unsigned>("nvmlDeviceGetPowerUsage");
    number<unsigned>("nvmlDeviceGetEnforcedPowerLimit");
    number<std::uint64_t>("nvmlDeviceGetTotalEnergyConsumption");
    number<unsigned>("nvmlDeviceGetTemperature", nvml::kCoreSensor);
    number<unsigned>("nvmlDeviceGetClockInfo", nvml::kGraphicsClock);
    number<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
    number<std::uint64_t>("nvmlDeviceGetTotalEccErrors", nvml::kUncorrectedErrors,
                          nvml::kSinceDriverLoad);
  }

  void read_fields() {
    using enum nvml::FieldId;
    std::vector<nvml::FieldValue> fields{{LinkSentKib, nvml::kAllLinks},
                                         {LinkReceivedKib, nvml::kAllLinks}};
    for (const auto id : {PcieSentBytes, PcieReceivedBytes, RemappedCorrectable,
                          RemappedUncorrectable, RemapPending, RemapFailed, RecoveryAction}) {
      fields.push_back({id});
    }
    ask("nvmlDeviceGetFieldValues", device_, static_cast<int>(fields.size()), fields.data());
    write([&] {
      Json values = Json::array();
      for (const nvml::FieldValue& field : fields) {
        values.push_back({field.id, field.code, field.type, field.value.bits});
      }
      return values;
    });
  }

  void read_gpm(unsigned instance) {
    using enum nvml::GpmMetricId;
    constexpr std::array kMetrics{Graphics,     Sm,           Tensor,   Dram,
                                  PcieSent,     PcieReceived, LinkSent, LinkReceived,
                                  FirstDecoder, FirstJpeg,    FirstOfa};
    auto& [samples, has_earlier] = gpm_[instance];
    for (nvml::GpmSample& sample : samples) {
      if (sample == nullptr && library_.call("nvmlGpmSampleAlloc", &sample) != 0) return;
    }
    const bool whole = instance == nvml::kNoInstance;
    const bool taken = whole ? ask("nvmlGpmSampleGet", device_, samples[1])
                             : ask("nvmlGpmMigSampleGet", device_, instance, samples[1]);
    write();
    if (!taken) return;
    if (std::exchange(has_earlier, true)) {
      const auto request = std::make_unique<nvml::GpmRequest>(
          nvml::GpmRequest{nvml::kGpmVersion, kMetrics.size(), samples[0], samples[1]});
      for (std::size_t i = 0; i < kMetrics.size(); ++i) request->metrics[i].id = kMetrics[i];
      ask("nvmlGpmMetricsGet", request.get());
      if (!whole) line_["instance"] = instance;
      write([&] {
        Json values = Json::array();
        for (const nvml::GpmMetric& metric : std::span(request->metrics).first(kMetrics.size())) {
          values.push_back({metric.id, metric.code, metric.value});
        }
        return values;
      });
    }
    std::swap(samples[0], samples[1]);
  }

  DriverLibrary library_{"libnvidia-ml.so.1", static_cast<int>(nvml::Code::FunctionNotFound)};
  std::ofstream file_{kAnswersFile};
  Json line_;
  nvml::Device device_ = nullptr;
  std::uint64_t newest_ = 0;
  bool has_history_ = false;
  bool has_gpm_ = false;
  std::set<unsigned> instances_;
  std::map<unsigned, GpmPair> gpm_;
};

}  // namespace

void probe_nvml(const std::string& pci_address, Micros period,
                const std::function<void(const std::string&)>& found) {
  Probe probe;
  found(probe.attach(pci_address));
  while (true) {
    const Micros next = boot_time() + period;
    probe.round();
    // Even a slow round leaves the driver to its other clients for a while.
    sleep_until(std::max(next, boot_time() + period / 2));
  }
}

}  // namespace gputally::hardware
