#include "core/linux/net_source.hpp"

#include <algorithm>
#include <tuple>

#include "core/linux/listener_table.hpp"
#include "core/linux/proc_files.hpp"

namespace gputally {
namespace {

constexpr std::size_t kWellUnderPage = 2048;

std::uint64_t namespace_of(const Directory& proc, const std::string& process) {
  return parse_namespace_link(proc.read_link(process + "/ns/net").or_empty());
}

}  // namespace

NetSource::NetSource(std::shared_ptr<Host> host)
    : host_(std::move(host)),
      own_namespace_(namespace_of(*host_->proc, "self")),
      host_namespace_(namespace_of(*host_->proc, "1")) {
  if (host_namespace_ == 0) host_namespace_ = own_namespace_;
}

void NetSource::add_namespaces(Snapshot& snapshot) {
  // A pod's bytes go to a GPU holder if there is one, and to its sandbox only if nothing else
  // runs. Among equals they stay where they were.
  const auto rank = [&](const Process& process) {
    const auto last = carriers_.find(process.network_namespace);
    const bool carried = last != carriers_.end() && last->second == process.key;
    return std::tuple(!process.holds_gpu(), process.comm == "pause", !carried, process.key.start,
                      process.key.pid);
  };
  std::map<std::uint64_t, const Process*> chosen;
  for (const Process* process : host_->published) {
    const std::uint64_t id = process->network_namespace;
    if (id == 0 || id == host_namespace_ || !process->covered()) continue;
    const Process*& best = chosen[id];
    if (best == nullptr || rank(*process) < rank(*best)) best = process;
  }
  carriers_.clear();
  for (const auto& [id, process] : chosen) {
    carriers_[id] = process->key;
    // This file is not kept open, which would keep the namespace alive. It comes a page at a time.
    const std::string path = std::to_string(process->key.pid) + "/net/dev";
    auto text = host_->proc->read_record(path);
    if (text && text->size() > kWellUnderPage) text = host_->proc->read(path);
    const auto bytes = text ? parse_net_dev(*text) : std::nullopt;
    if (text && !bytes) drop();
    if (!bytes) continue;
    GroupSample& group = snapshot.groups.emplace_back(GroupSample{
        "net " + std::to_string(id), process->naming.identity->owner->name, process->key});
    group.readings.set(metric("network_rx_bytes_total"), bytes->received);
    group.readings.set(metric("network_tx_bytes_total"), bytes->sent);
  }
}

void NetSource::find_listeners() {
  std::map<std::uint64_t, std::vector<Listener>> tables;
  for (Process* process : host_->published) {
    if (!process->sockets) continue;
    process->listeners.clear();
    if (process->sockets->empty() || !process->covered()) continue;
    const auto [table, is_new] = tables.try_emplace(process->network_namespace);
    if (is_new) {
      const bool ours = host_->proc->is_procfs() && table->first == own_namespace_;
      auto own = ours ? own_listeners() : Errno{ENOENT};
      table->second = own ? std::move(*own) : listeners_of(*host_->proc, process->key.pid);
    }
    for (const Listener& listener : table->second) {
      if (std::ranges::binary_search(*process->sockets, listener.inode)) {
        process->listeners.push_back(listener);
      }
    }
  }
}

Health NetSource::collect(Snapshot& snapshot) {
  add_namespaces(snapshot);
  find_listeners();
  for (const Process* process : host_->published) {
    if (!process->covered()) continue;
    for (const Listener& listener : process->listeners) {
      GroupSample& group = snapshot.groups.emplace_back(GroupSample{
          "listener " + std::to_string(listener.inode), process->naming.identity->owner->name});
      group.readings.set(metric("accept_queue"), listener.queue);
      group.readings.set(metric("accept_queue_limit"), listener.limit);
    }
  }
  return {};
}

}  // namespace gputally
