#pragma once

#include <map>
#include <string>
#include <vector>

#include "scenario.hpp"

// What processes have done on the first GPU through the stand-in for libcuda. That library adds to
// a file beside the scenario, and the stand-in for NVML follows it.

namespace gputally::standin {

/// Tells that a process is on one of the GPU's lists with so much memory, or with none has left it.
void log_holding(const std::string& list, unsigned pid, std::optional<std::uint64_t> bytes);
void log_load(const Load& load);

class WorkLog {
 public:
  /// Reads what has been added to the file. True if there was any.
  bool follow();
  void add_to(Gpu& gpu) const;

 private:
  std::size_t offset_ = 0;
  std::map<std::pair<std::string, unsigned>, std::uint64_t> holdings_;
  std::vector<Load> loads_;
};

}  // namespace gputally::standin
