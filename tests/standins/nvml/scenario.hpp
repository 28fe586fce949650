#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver_model.hpp"

// The JSON file that the stand-in plays, as plain data. harness/nvml.py writes the file, may
// replace it at any time, and describes its keys.

namespace gputally::standin {

/// Values by the name of a call, of a family of calls, or `*`.
using ByCall = std::map<std::string, double>;

/// How calls go wrong. The whole scenario, each GPU and each MIG instance has a set of these.
struct Faults {
  int code = 0;
  ByCall codes;
  ByCall flaky;
  int flaky_code = 0;
  ByCall hang;
  ByCall delay_ms;
  std::string crash;
  ByCall crash_in;
};

struct Holder {
  unsigned pid = 0;
  std::uint64_t bytes = 0;
  unsigned gpu_instance = nvml::kNoInstance;
};

struct Garbage {
  unsigned pid = 0;
  unsigned sm = 0;
  Micros ahead = 0;
};

/// Keys that need no interpreting. A flag is a number, 0 or 1.
struct PlainKeys {
  std::map<std::string, std::uint64_t> numbers;
  std::map<std::string, std::string> texts;

  [[nodiscard]] std::uint64_t number(const std::string& key, std::uint64_t otherwise = 0) const {
    const auto found = numbers.find(key);
    return found != numbers.end() ? found->second : otherwise;
  }
  [[nodiscard]] bool flag(const std::string& key) const { return number(key) != 0; }
  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = texts.find(key);
    return found != texts.end() ? found->second : "";
  }
};

/// A whole GPU or a MIG instance.
struct Gpu : PlainKeys {
  Faults faults;
  SampledGpu model;
  std::map<std::string, std::vector<Holder>> lists;
  std::vector<Garbage> garbage;
  bool is_instance = false;
  bool is_partitioned = false;
  std::vector<Gpu> instances;

  [[nodiscard]] bool uses_mig() const { return is_instance || is_partitioned; }
};

struct Xid {
  std::size_t gpu = 0;
  std::uint64_t code = 0;
};

struct Scenario : PlainKeys {
  Faults faults;
  std::vector<Gpu> gpus;
  std::vector<Xid> xids;

  /// The true time, since the Unix epoch.
  [[nodiscard]] Micros now() const;
  [[nodiscard]] Micros booted() const { return static_cast<Micros>(number("booted")); }
};

/// The scenario as its file now has it. If that cannot be read, it is the last one that could, or
/// else that of a host with no driver.
std::shared_ptr<const Scenario> current_scenario();

}  // namespace gputally::standin
