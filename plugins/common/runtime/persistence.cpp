#include "plugins/common/runtime/persistence.hpp"

#include <array>

#include "core/store/state_writer.hpp"

namespace gputally {
namespace {

/// Saves, and has a line for the log when that begins or ceases to fail.
class Saver {
 public:
  explicit Saver(std::shared_ptr<store::StateWriter> writer) : writer_(std::move(writer)) {}

  LogLines operator()(const Checkpoint& checkpoint, const std::vector<OwnerAccount>& receipts) {
    try {
      writer_->save(checkpoint, receipts, unix_now() / std::chrono::milliseconds(1));
    } catch (const std::exception& error) {
      if (std::exchange(is_failing_, true)) return {};
      return {{Severity::Warning,
               "state-dir: the state is not kept for now: " + printable(error.what())}};
    }
    if (!std::exchange(is_failing_, false)) return {};
    return {{Severity::Info, "state-dir: the state is kept again"}};
  }

 private:
  std::shared_ptr<store::StateWriter> writer_;
  bool is_failing_ = false;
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
    return {writer->resume(complain), Saver(writer)};
  } catch (const std::system_error& error) {
    complain(std::string("no state is kept: ") + error.what());
    return {};
  }
}

}  // namespace gputally
