#include "windows/process_source.hpp"

#include <algorithm>
#include <utility>

#include "core/identity/owner.hpp"
#include "core/support/text.hpp"
#include "windows/win32.hpp"

namespace gputally {

std::shared_ptr<const Identity> ProcessSource::identify(const std::string& name,
                                                        const ProcessDetails& details) const {
  const std::string lower = lower_case(name);
  std::string_view program = lower;
  strip_suffix(program, ".exe");
  const Framework framework = frameworks_.from_arguments(program);
  return std::make_shared<Identity>(
      Identity{.comm = name,
               .user = details.user,
               .exe = details.exe,
               .framework = framework.name,
               .framework_rank = framework.rank,
               .owner = std::make_shared<Owner>(
                   name_owner({}, {}, details.user.empty() ? kUnknown : details.user, name))});
}

bool ProcessSource::adopt_details(Nanos patience) {
  if (!worker_.wait(patience)) return false;
  for (const auto& [key, details] : std::exchange(*batch_, {})) {
    const auto found = known_.find(key);
    if (found != known_.end())
      found->second.identity = identify(found->second.identity->comm, details);
  }
  return true;
}

bool ProcessSource::ask_for_details() {
  if (!adopt_details(Nanos{})) return false;
  for (auto& [key, known] : known_) {
    if (!std::exchange(known.asked, true)) batch_->emplace_back(key, ProcessDetails{});
  }
  if (batch_->empty()) return true;
  worker_.start([batch = batch_] {
    for (auto& [key, details] : *batch) details = read_details(key.pid);
  });
  return adopt_details(deadline_);
}

Health ProcessSource::collect(Snapshot& snapshot) {
  const std::vector<std::uint32_t> holders = listed_pids(snapshot);
  const auto before = std::exchange(last_listing_, std::chrono::milliseconds(snapshot.unix_ms));
  for (ListedProcess& process : list_processes()) {
    const bool holds = std::ranges::binary_search(holders, process.key.pid);
    if ((!holds && !covers_all_) || process.key.pid == ::GetCurrentProcessId()) continue;
    Known& known = known_[process.key];
    if (!known.identity) known.identity = identify(process.name, {});
    known.seen = snapshot.time;
    snapshot.processes.push_back({.key = process.key,
                                  .born = before && process.key.start >= *before,
                                  .holds_gpu = holds,
                                  .readings = std::move(process.readings)});
  }
  // Listing the adapters may give gputally itself a handle on them.
  std::erase_if(snapshot.clients,
                [](const ClientSample& client) { return client.pid == ::GetCurrentProcessId(); });
  std::erase_if(known_, [&](const auto& entry) { return entry.second.seen != snapshot.time; });
  for (ProcessSample& process : snapshot.processes)
    process.identity = known_.at(process.key).identity;
  const bool answered = ask_for_details();
  for (ProcessSample& process : snapshot.processes)
    process.identity = known_.at(process.key).identity;
  return answered ? Health{} : Health{Status::Stalled, "a user's name is slow to come"};
}

}  // namespace gputally
