#include "core/linux/naming/detail_files.hpp"

#include <algorithm>
#include <array>

#include "core/linux/host/proc_parsers.hpp"
#include "core/support/reading_time.hpp"

namespace gputally {
namespace {

/// Only the first few arguments are clues, and one has at most 128 KiB.
constexpr std::size_t kMostOfCmdline = std::size_t{256} << 10U;
/// The `maps` of a process with PyTorch has less than 1 MiB.
constexpr std::size_t kMostOfMaps = std::size_t{8} << 20U;
constexpr std::chrono::milliseconds kMostTimeForFile{50};

/// Whether a launcher of training ranks, or Jupyter, has started the process. No value is kept.
bool names_peers(std::string_view environment) {
  constexpr std::array kKeys{"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JPY_PARENT_PID"};
  return std::ranges::any_of(
      kKeys, [&](const char* key) { return !find_variable(environment, key).empty(); });
}

/// Gives `take` the pieces of a file, and fails with EFBIG once they have passed `limit` or have
/// taken too long.
template <typename Take>
Errno read_in_pieces(const Directory& directory, const char* name, std::size_t limit, Take take) {
  const auto file = directory.open_file(name);
  if (!file) return file.error();
  std::array<char, 16384> piece;
  std::optional<Nanos> until;  // The clock costs a syscall, and most files are one piece.
  for (std::size_t total = 0; total <= limit;) {
    if (total > piece.size()) {
      const Nanos now = thread_cpu_time();
      if (!until) until = now + kMostTimeForFile;
      if (now > until) break;
    }
    const ssize_t size = ::read(file->get(), piece.data(), piece.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return {size < 0 ? errno : 0};
    take(std::string_view(piece.data(), static_cast<std::size_t>(size)));
    total += static_cast<std::size_t>(size);
  }
  return {EFBIG};
}

}  // namespace

DetailReader::Answer read_detail_files(const Directory& proc, const Frameworks& frameworks,
                                       const DetailReader::Request& request) {
  DetailReader::Answer answer{request};
  const auto directory = proc.below(std::to_string(request.key.pid));
  if (!directory) return answer;
  const auto note = [&](Errno error) {
    answer.denied = answer.denied || error.denied();
    answer.oversized = answer.oversized || error.code == EFBIG;
  };
  for (const auto& [name, target] :
       {std::pair("exe", &answer.exe), std::pair("cwd", &answer.cwd)}) {
    auto link = directory->read_link(name);
    note(link.error());
    *target = std::move(link).or_empty();
  }
  std::string text;
  const Errno error = read_in_pieces(*directory, "cmdline", kMostOfCmdline,
                                     [&](std::string_view piece) { text += piece; });
  if (error.code != EFBIG) note(error);
  answer.framework = frameworks.from_arguments(text);
  if (request.with_environment)
    answer.has_peers = names_peers(directory->read("environ").or_empty());
  if (!request.with_libraries) return answer;

  const auto match = [&](std::string_view lines) {
    Framework mapped = frameworks.from_maps(lines);
    if (mapped.rank > answer.framework.rank) answer.framework = std::move(mapped);
  };
  text.clear();
  note(read_in_pieces(*directory, "maps", kMostOfMaps, [&](std::string_view piece) {
    const std::size_t whole = piece.rfind('\n') + 1;
    if (whole > 0) {
      match(text.append(piece.substr(0, whole)));
      text.clear();
    }
    text += piece.substr(whole);
  }));
  match(text);
  return answer;
}

}  // namespace gputally
