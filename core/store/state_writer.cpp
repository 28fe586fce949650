#include "core/store/state_writer.hpp"

#include <algorithm>
#include <utility>

#include "core/store/receipt_format.hpp"

namespace gputally::store {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostUnwritten = 10'000;
/// More receipts than this could make the checkpoint too large, so they are appended before it.
constexpr std::size_t kMostInCheckpoint = 1000;
constexpr const char* kSpareName = "checkpoint.spare";

/// What to append to a file so that it ends with `lines`. A kill may have torn its last line: that
/// is finished if the first of `lines` begins with it, and else closed, so that it swallows none.
std::string continuation(std::FILE* file, std::uintmax_t size, const std::string& lines) {
  std::string end(std::min<std::uintmax_t>(size, lines.find('\n') + 1), '\0');
  const bool is_read = std::fseek(file, -static_cast<long>(end.size()), SEEK_END) == 0 &&
                       std::fread(end.data(), 1, end.size(), file) == end.size();
  const std::size_t newline = end.rfind('\n');
  if (!is_read || newline == std::string::npos) return '\n' + lines;
  const std::string_view torn = std::string_view(end).substr(newline + 1);
  return lines.starts_with(torn) ? lines.substr(torn.size()) : '\n' + lines;
}

}  // namespace

void StateWriter::set_aside(const std::string& name) const {
  fs::rename(folder_.path / name,
             folder_.path / (name + ".unusable-" + std::to_string(unix_now().count())));
}

std::optional<Checkpoint> StateWriter::resume(const Complaint& complain) {
  std::optional<CheckpointFile> file;
  try {
    file = read_checkpoint(folder_);
  } catch (const std::exception& error) {
    set_aside(kCheckpointName);
    // The spare has the checkpoint before, which may be all that is left of the totals.
    if (fs::exists(folder_.path / kSpareName)) set_aside(kSpareName);
    complain(folder_.name + '/' + kCheckpointName +
             " is moved aside, and totals start anew: " + error.what());
  }
  if (const std::string today = receipts_name(unix_now() / std::chrono::milliseconds(1));
      is_foreign(today)) {
    set_aside(today);
    complain(folder_.name + '/' + today +
             " is moved aside: it is foreign, or a newer gputally wrote it");
  }
  if (!file) return std::nullopt;
  for (std::vector<OwnerAccount>* accounts : {&file->ledger.owners, &file->ended}) {
    if (accounts->empty()) continue;
    read_receipts(
        folder_, file->unix_ms, *accounts, [](const OwnerAccount&) {}, [](const std::string&) {});
  }
  unwritten_ = std::move(file->ended);
  if (is_of_this_boot(*file)) return std::move(file->ledger);
  std::ranges::move(file->ledger.owners, std::back_inserter(unwritten_));
  return std::nullopt;
}

bool StateWriter::is_foreign(const std::string& name) const {
  if (!fs::is_regular_file(fs::symlink_status(folder_.path / name))) return false;
  const File file = open_in(folder_, name, Access::Read);
  const std::string ours = std::string(kReceiptsHeader) + '\n';
  std::string header(ours.size(), '\0');
  header.resize(file ? std::fread(header.data(), 1, header.size(), file.get()) : 0);
  return !header.empty() && header != ours;
}

void StateWriter::remove_old_receipts(std::int64_t unix_ms) const {
  const auto kept = std::chrono::milliseconds(std::chrono::days(keep_days_));
  for (const std::string& old : receipt_files(folder_)) {
    if (old < receipts_name(unix_ms - kept.count())) fs::remove(folder_.path / old);
  }
}

void StateWriter::append_receipts(const std::string& name) {
  if (is_foreign(name)) set_aside(name);
  std::string lines;
  for (const OwnerAccount& receipt : unwritten_) lines += to_line(receipt);
  const fs::path path = folder_.path / name;
  const std::uintmax_t size = fs::exists(path) ? fs::file_size(path) : 0;
  if (size + lines.size() > kLargestReceipts) {
    throw std::system_error(EFBIG, std::generic_category(), folder_.name + '/' + name);
  }
  if (const File file = size > 0 ? open_in(folder_, name, Access::Read) : nullptr) {
    lines = continuation(file.get(), size, lines);
  } else {
    lines = std::string(kReceiptsHeader) + '\n' + lines;
  }
  try {
    write_all(open_in(folder_, name, Access::Append), lines, folder_.name + '/' + name);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::resize_file(path, size, ignored);
    throw;
  }
  unwritten_.clear();
}

void StateWriter::save(const Checkpoint& checkpoint, const std::vector<OwnerAccount>& receipts,
                       std::int64_t unix_ms) {
  for (const OwnerAccount& receipt : receipts) {
    if (unwritten_.size() < kMostUnwritten) unwritten_.push_back(receipt);
  }
  const std::int64_t day = std::chrono::milliseconds(unix_ms) / std::chrono::days(1);
  if (day != cleaned_on_day_) remove_old_receipts(unix_ms);
  cleaned_on_day_ = day;
  if (unwritten_.size() > kMostInCheckpoint) append_receipts(receipts_name(unix_ms));
  std::string text =
      to_text({boot_id_, unix_ms, checkpoint, unwritten_}, std::exchange(buffer_, {}));
  if (text.size() > kLargestCheckpoint) {
    throw std::system_error(EFBIG, std::generic_category(), folder_.name + '/' + kCheckpointName);
  }
  replace_in(folder_, kCheckpointName, kSpareName, text, checkpoint_files_);
  buffer_ = std::move(text);
  if (!unwritten_.empty()) append_receipts(receipts_name(unix_ms));
}

}  // namespace gputally::store
