#include "windows/process_reader.hpp"

#include <algorithm>
#include <utility>

#include "core/identity/owner.hpp"
#include "core/support/text.hpp"
#include "core/support/win32.hpp"

namespace gputally {

std::shared_ptr<const Identity> ProcessReader::identify(const std::string& name,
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

Health ProcessReader::add_details() {
  Batch batch;
  for (const auto& [key, known] : known_) {
    if (!known.has_details) batch.emplace_back(key, ProcessDetails{});
  }
  if (batch.empty() && !worker_.owes_answer()) return {};
  const auto outcome = worker_.run(deadline_, [batch]() mutable {
    for (auto& [key, details] : batch) details = read_details(key.pid);
    return batch;
  });
  if (!outcome.answer) {
    return unanswered(outcome, {Status::Stalled, Cause::Blocked, "a user's name is slow to come"});
  }
  for (const auto& [key, details] : *outcome.answer) {
    const auto found = known_.find(key);
    if (found == known_.end()) continue;
    found->second.identity = identify(found->second.identity->comm, details);
    found->second.has_details = true;
  }
  return {};
}

Read<std::vector<ProcessSample>> ProcessReader::read(const std::vector<std::uint32_t>& holders,
                                                     std::optional<std::uint32_t> own_child) {
  const auto before = std::exchange(last_listing_, unix_now());
  const Nanos now = monotonic_now();
  std::vector<ProcessSample> samples;
  for (ListedProcess& process : list_processes()) {
    const std::uint32_t pid = process.key.pid;
    const bool holds = std::ranges::binary_search(holders, pid);
    if ((!holds && !covers_all_) || pid == ::GetCurrentProcessId() || pid == own_child) continue;
    Known& known = known_[process.key];
    if (!known.identity) known.identity = identify(process.name, {});
    known.seen = now;
    samples.push_back({.key = process.key,
                       .born = before && process.key.start >= *before,
                       .holds_gpu = holds,
                       .readings = std::move(process.readings)});
  }
  std::erase_if(known_, [&](const auto& entry) { return entry.second.seen != now; });
  Health health = add_details();
  for (ProcessSample& process : samples) process.identity = known_.at(process.key).identity;
  return {std::move(samples), now, std::move(health)};
}

}  // namespace gputally
