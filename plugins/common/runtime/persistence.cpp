#include "plugins/common/runtime/persistence.hpp"

#include <array>

#include "core/store/state_writer.hpp"

namespace gputally {
namespace {

/// Saves on a worker, so that a disk that hangs holds up no report.
class Saver {
 public:
  Saver(std::shared_ptr<store::StateWriter> writer, Log log)
      : writer_(std::move(writer)), log_(std::move(log)) {}

  void save(Checkpoint checkpoint, std::vector<OwnerAccount> receipts) {
    constexpr std::size_t kMostWaiting = 10'000;
    if (waiting_.size() < kMostWaiting) std::ranges::move(receipts, std::back_inserter(waiting_));
    if (worker_.busy()) return;
    if (worker_.owes_answer()) note(worker_.run({}, [] { return std::string(); }).answer);
    auto outcome = worker_.run(kPatience,
                               [writer = writer_, checkpoint = std::move(checkpoint),
                                batch = waiting_]() mutable -> std::string {
                                 try {
                                   writer->save(std::move(checkpoint), batch,
                                                unix_now() / std::chrono::milliseconds(1));
                                   return {};
                                 } catch (const std::system_error& error) {
                                   return error.what();
                                 }
                               });
    if (!outcome.no_thread) waiting_.clear();
    note(outcome.answer);
  }

 private:
  static constexpr std::chrono::milliseconds kPatience{250};

  void note(const std::optional<std::string>& fault) {
    if (!fault || std::exchange(is_failing_, !fault->empty()) == !fault->empty()) return;
    if (is_failing_) {
      log_(Severity::Warning, printable("state-dir: the state is not kept for now: " + *fault));
    } else {
      log_(Severity::Info, "state-dir: the state is kept again");
    }
  }

  std::shared_ptr<store::StateWriter> writer_;
  Log log_;
  std::vector<OwnerAccount> waiting_;
  bool is_failing_ = false;
  DeadlineWorker<std::string> worker_;
};

}  // namespace

std::string state_dir_of(const Options& options) {
  return options.state_dir.empty() ? store::default_state_dir() : options.state_dir;
}

Persistence open_state(const Options& options, StateUse use, const Log& log) {
  const std::string folder = state_dir_of(options);
  if (use == StateUse::None || folder.empty()) return {};
  const auto complain = [&](const std::string& text) {
    log(Severity::Warning, printable("state-dir: " + text));
  };
  try {
    if (use == StateUse::Read) return {store::latest_checkpoint(folder)};
    constexpr std::array kAgents{"json", "telegraf", "netdata", "collectd"};
    const auto writer = std::make_shared<store::StateWriter>(
        folder, kAgents.at(static_cast<std::size_t>(options.frontend)), options.keep_days);
    return {writer->resume(complain),
            std::bind_front(&Saver::save, std::make_shared<Saver>(writer, log))};
  } catch (const std::system_error& error) {
    complain(std::string("no state is kept: ") + error.what());
    return {};
  }
}

}  // namespace gputally
