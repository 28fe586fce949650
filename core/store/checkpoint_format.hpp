#pragma once

#include <string>
#include <string_view>

#include "core/model/account.hpp"

namespace gputally::store {

inline constexpr const char* kCheckpointName = "checkpoint.json";
constexpr std::size_t kLargestCheckpoint = std::size_t{16} << 20U;

struct CheckpointFile {
  int version = 1;
  std::string boot_id;
  std::int64_t unix_ms = 0;
  Checkpoint ledger;
  std::vector<OwnerAccount> ended;  ///< The receipts that are appended after this is written.
};

/// The parts of a CheckpointFile, to be written from where they are.
struct CheckpointParts {
  const std::string& boot_id;
  std::int64_t unix_ms;
  const Checkpoint& ledger;
  const std::vector<OwnerAccount>& ended;
};

/// `buffer` lends its memory to the result.
std::string to_text(const CheckpointParts& file, std::string buffer = {});
/// Throws std::invalid_argument, saying whether the text is torn, foreign or newer.
CheckpointFile parse_checkpoint(std::string_view text);

}  // namespace gputally::store
