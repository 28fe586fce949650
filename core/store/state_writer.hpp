#pragma once

#include "core/store/state_reader.hpp"

namespace gputally::store {

/// Keeps one agent's checkpoint and receipts. A receipt is first written as part of the checkpoint,
/// and then appended, so a kill at any moment neither loses nor doubles it.
class StateWriter {
 public:
  /// Claims a folder. Throws std::system_error.
  StateWriter(const std::string& state_dir, const std::string& agent, int keep_days)
      : folder_(claim_folder(state_dir, agent)), keep_days_(keep_days) {}

  /// The checkpoint to carry on from. The owners in one of an earlier boot get their receipts. A
  /// file that cannot be used is moved aside.
  std::optional<Checkpoint> resume(const Complaint& complain);

  /// Throws std::system_error, and then keeps the receipts for the next call.
  void save(const Checkpoint& checkpoint, const std::vector<OwnerAccount>& receipts,
            std::int64_t unix_ms);

 private:
  void set_aside(const std::string& name) const;
  [[nodiscard]] bool is_foreign(const std::string& name) const;
  void remove_old_receipts(std::int64_t unix_ms) const;
  void append_receipts(const std::string& name);

  Folder folder_;
  int keep_days_;
  std::string boot_id_ = boot_id();
  std::optional<std::int64_t> cleaned_on_day_;
  std::string buffer_;
  KeptFiles checkpoint_files_;
  std::vector<OwnerAccount> unwritten_;
};

}  // namespace gputally::store
