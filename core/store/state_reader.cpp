#include "core/store/state_reader.hpp"

#include <algorithm>
#include <set>

#include "core/store/receipt_format.hpp"

namespace gputally::store {
namespace {

/// Gives `take` each line until it returns false. A line past the limit is cut short.
template <typename Take>
void for_each_line(std::FILE* file, Take take) {
  std::vector<char> buffer(kLongestReceipt);
  while (std::fgets(buffer.data(), static_cast<int>(buffer.size()), file) != nullptr) {
    const std::string_view line = trim(buffer.data());
    if (!line.empty() && !take(line)) return;
  }
}

void read_receipt_file(const Folder& folder, const std::string& name, const AccountSink& sink,
                       const Complaint& complain) {
  const File file = open_in(folder, name, Access::Read);
  if (!file) return;
  std::optional<bool> is_ours;
  std::int64_t torn = 0;
  for_each_line(file.get(), [&](std::string_view line) {
    if (!is_ours) return *(is_ours = line == kReceiptsHeader);
    const auto receipt = parse_receipt(line);
    if (receipt) sink(*receipt);
    torn += receipt ? 0 : 1;
    return true;
  });
  const std::string path = folder.name + '/' + name;
  if (is_ours == false)
    complain(path + ": passed over: it is foreign, or a newer gputally wrote it");
  if (torn > 0) complain(path + ": passed over torn lines: " + std::to_string(torn));
}

std::optional<std::string> read_checkpoint_text(const Folder& folder) {
  const File file = open_in(folder, kCheckpointName, Access::Read);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 16384> chunk{};
  while (const std::size_t got = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    text.append(chunk.data(), got);
    if (text.size() > kLargestCheckpoint) throw std::invalid_argument("it is larger than 16 MiB");
  }
  return text;
}

}  // namespace

std::optional<CheckpointFile> read_checkpoint(const Folder& folder) {
  const auto written_at = [&] {
    std::error_code absent;
    return std::filesystem::last_write_time(folder.path / kCheckpointName, absent);
  };
  // A file that has been replaced is overwritten at the next poll, so a slow read is made again.
  constexpr int kMostReads = 10;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const auto before = written_at();
    const auto text = read_checkpoint_text(folder);
    if (!text) return std::nullopt;
    if (written_at() == before) return parse_checkpoint(*text);
  }
  throw std::invalid_argument("it is replaced faster than it can be read");
}

std::vector<std::string> receipt_files(const Folder& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    std::string name = entry.path().filename().string();
    if (is_receipts_name(name)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

void read_receipts(const Folder& folder, std::int64_t since_unix_ms,
                   std::vector<OwnerAccount>& running, const AccountSink& sink,
                   const Complaint& complain) {
  std::set<std::int64_t> starts;
  for (const OwnerAccount& account : running) starts.insert(account.from_unix_ms);
  const AccountSink take = [&](const OwnerAccount& receipt) {
    if (starts.contains(receipt.from_unix_ms)) {
      std::erase_if(running,
                    [&](const OwnerAccount& one) { return life_of(one) == life_of(receipt); });
    }
    sink(receipt);
  };
  constexpr std::int64_t kDayMs = 86'400'000;
  const std::string oldest = receipts_name(std::max<std::int64_t>(since_unix_ms, kDayMs) - kDayMs);
  for (const std::string& name : receipt_files(folder)) {
    try {
      if (name >= oldest) read_receipt_file(folder, name, take, complain);
    } catch (const std::system_error& error) {
      complain(error.what());
    }
  }
}

bool is_of_this_boot(const CheckpointFile& file) {
  return file.boot_id == boot_id() && file.ledger.time <= monotonic_now();
}

std::optional<Checkpoint> latest_checkpoint(const std::string& state_dir) {
  std::optional<Checkpoint> latest;
  for (const Folder& folder : believed_folders(state_dir)) {
    try {
      auto file = read_checkpoint(folder);
      if (file && is_of_this_boot(*file) && (!latest || file->ledger.time > latest->time)) {
        latest = std::move(file->ledger);
      }
    } catch (const std::exception&) {
      continue;  // Its writer reports that, and another's checkpoint may serve.
    }
  }
  return latest;
}

}  // namespace gputally::store
