#include "plugins/telegraf/execd.hpp"

#include <condition_variable>
#include <mutex>

#include "core/support/text.hpp"
#include "plugins/common/collector.hpp"
#include "plugins/common/program.hpp"
#include "plugins/telegraf/line_protocol.hpp"

namespace gputally {
namespace {

/// What has come on standard input.
class Input {
 public:
  void listen() {
    for (bool open = true; open;) {
      const std::string bytes = read_input();
      open = !bytes.empty();
      const std::lock_guard lock(mutex_);
      ticked_ = ticked_ || contains(bytes, "\n");
      closed_ = !open;
      changed_.notify_all();
    }
  }

  /// Waits for a newline, and takes all that have queued up as one. False at the end of input.
  bool wait_for_tick() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ticked_ || closed_; });
    return std::exchange(ticked_, false);
  }

  /// False if the input ends first.
  bool wait_until(Collector::Clock::time_point time) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_until(lock, time, [&] { return closed_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool ticked_ = false;
  bool closed_ = false;
};

/// Telegraf logs a line at the level of its prefix.
void log_line(Severity severity, std::string_view line) {
  constexpr std::array<std::string_view, 3> kPrefixes{"I! ", "W! ", "E! "};
  print_diagnostic(kPrefixes.at(static_cast<std::size_t>(severity)), line);
}

}  // namespace

void serve_execd(const Options& options, bool signal_on_stdin, const ProtocolOutput& output) {
  Collector collector(options, log_line);
  const auto input = std::make_shared<Input>();
  Worker listener;
  listener.start([input] { input->listen(); });
  while (signal_on_stdin ? input->wait_for_tick() : input->wait_until(collector.next_turn())) {
    if (!output.write(to_line_protocol(collector.poll()))) return;
  }
}

}  // namespace gputally
