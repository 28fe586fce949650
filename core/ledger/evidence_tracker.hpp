#pragma once

#include <set>
#include <vector>

#include "core/ledger/client_use.hpp"
#include "core/ledger/evidence.hpp"
#include "core/model/account.hpp"

namespace gputally {

/// Makes the evidence for one GPU or partition, with what it remembers of the last windows.
class EvidenceTracker {
 public:
  struct Input {
    std::optional<DeviceUse> own;
    std::vector<ClientUse*> clients;
    bool lists_all_clients = false;
    double slice = 1;
    std::optional<std::int64_t> microjoules;
  };

  /// Points each client at the evidence, which lasts until the next call.
  const Evidence& observe(const Input& input, double active_percent);
  [[nodiscard]] const Evidence& latest() const { return evidence_; }
  [[nodiscard]] SavedPower save() const { return {last_until_, last_microjoules_, resting_watts_}; }
  void restore(const SavedPower& saved);

 private:
  void excuse_brief_gaps(const DeviceUse& own, bool is_new_window, bool anyone_named);
  void compare_power(const DeviceUse& own, std::optional<std::int64_t> microjoules);

  Evidence evidence_;
  Nanos last_until_{};
  std::set<std::string> last_clients_;
  bool one_has_left_ = false;
  std::optional<Nanos> last_named_;
  Nanos unexplained_for_{};
  int unexplained_windows_ = 0;
  std::optional<std::int64_t> last_microjoules_;
  std::optional<double> resting_watts_;
};

}  // namespace gputally
