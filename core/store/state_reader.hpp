#pragma once

#include <functional>

#include "core/store/checkpoint_format.hpp"
#include "core/store/state_folder.hpp"

namespace gputally::store {

/// Takes one line about a file that could not be used.
using Complaint = std::function<void(const std::string&)>;
using AccountSink = std::function<void(const OwnerAccount&)>;

/// It is absent if there is none. Throws std::invalid_argument or std::system_error.
std::optional<CheckpointFile> read_checkpoint(const Folder& folder);

/// The names of a folder's files of receipts, the oldest first.
std::vector<std::string> receipt_files(const Folder& folder);

/// Gives `sink` each receipt that was written since about `since_unix_ms`, and takes their owners
/// out of `running`. A writer that is killed may leave an owner in both.
void read_receipts(const Folder& folder, std::int64_t since_unix_ms,
                   std::vector<OwnerAccount>& running, const AccountSink& sink,
                   const Complaint& complain);

/// Whether a checkpoint's clocks and PIDs still mean what they did.
bool is_of_this_boot(const CheckpointFile& file);

/// The latest checkpoint of this boot in any believed folder.
std::optional<Checkpoint> latest_checkpoint(const std::string& state_dir);

}  // namespace gputally::store
