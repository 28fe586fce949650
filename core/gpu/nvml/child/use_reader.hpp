#pragma once

#include "core/gpu/nvml/child/process_list_reader.hpp"
#include "core/gpu/nvml/child/use_calls.hpp"
#include "core/model/gpu_samples.hpp"

namespace gputally::nvml {

/// What the driver's ring says of one window.
struct UseWindow {
  DeviceUse device;
  /// The shares of each process that the driver has a record of. They may all be 0.
  std::map<std::uint32_t, std::array<double, kEngines.size()>> by_pid;
  std::size_t engine_count = 0;  ///< How many engines the records know.
  Code names = Code::Success;    ///< Anything else is why the driver names no process.
  std::int64_t rejected = 0;
};

/// Follows one GPU's ring of ticks. Each window starts where the last ended, as long as the ring
/// still reaches that far, so a read that is late or fails loses nothing.
class UseReader {
 public:
  /// `now` is on the monotonic clock. It gives nothing if a call failed, and the last window again
  /// if the driver has had no time for another tick.
  std::optional<UseWindow> read(GpuCalls& gpu, Nanos now);

 private:
  using Histories = std::array<History, kEngines.size()>;

  /// Whether to give up this round over a failed call. After a few such rounds it is done without.
  bool gives_up(Code code);
  std::optional<Histories> read_histories(GpuCalls& gpu);
  ProcessRecords read_records(GpuCalls& gpu, std::uint64_t cursor);
  /// Adds the records, and gives the time of the newest.
  static std::uint64_t add_records(const ProcessRecords& found, std::uint64_t cursor,
                                   std::uint64_t latest_possible, UseWindow& window);
  void add_instant_figures(GpuCalls& gpu, const Histories& histories, bool has_ticks,
                           DeviceUse& use) const;

  std::optional<UseWindow> last_;
  std::uint64_t cursor_ = 0;
  std::uint64_t last_newest_ = 0;  ///< The time of the newest tick at the last read.
  /// The driver's clock less the monotonic one, in microseconds, or a little less than that.
  std::optional<std::int64_t> clock_offset_;
  std::array<bool, kEngines.size()> lacks_history_{};
  bool has_had_ticks_ = false;
  bool uses_older_call_ = false;
  int failed_rounds_ = 0;
  bool has_failed_call_ = false;  ///< A call has failed in this round.
};

/// A client for each process in `list`, with its use in `window` if there is one.
std::vector<ClientSample> to_clients(const std::string& gpu, const ProcessList& list,
                                     const UseWindow* window);

}  // namespace gputally::nvml
