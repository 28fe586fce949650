#include "core/linux/net/net_reader.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/linux/net/listener_reader.hpp"

namespace gputally {
namespace {

constexpr std::string_view kSandbox = "pause";
constexpr std::size_t kWellUnderPage = 2048;

std::uint64_t namespace_of(const Directory& proc, const std::string& process) {
  return parse_namespace_link(proc.read_link(process + "/ns/net").or_empty());
}

}  // namespace

NetReader::NetReader(std::shared_ptr<const Host> host)
    : host_(std::move(host)),
      own_namespace_(namespace_of(*host_->proc, "self")),
      host_namespace_(namespace_of(*host_->proc, "1")) {
  if (host_namespace_ == 0) host_namespace_ = own_namespace_;
}

bool NetReader::read_bytes(Namespace& space, Nanos now) const {
  // This file is not kept open, which would keep the namespace alive. It comes a page at a time.
  const std::string path = std::to_string(space.carrier->key.pid) + "/net/dev";
  auto text = host_->proc->read_record(path);
  if (text && text->size() > kWellUnderPage) text = host_->proc->read(path);
  const auto bytes = text ? parse_net_dev(*text) : std::nullopt;
  // A sidecar that is not covered may use the namespace while those that are sleep.
  if (std::exchange(space.bytes, bytes) != bytes) space.schedule.stir(now);
  space.schedule.note_read(now);
  return text && !bytes;
}

std::int64_t NetReader::add_namespaces(const TaskList& tasks, TaskGroups& groups) {
  const Nanos now = monotonic_now();
  auto last = namespaces_.end();  // The tasks in one namespace mostly follow each other.
  for (const Task* process : tasks.tasks) {
    const std::uint64_t id = process->network_namespace;
    if (id == 0 || id == host_namespace_ || !process->covered()) continue;
    if (last == namespaces_.end() || last->first != id) last = namespaces_.try_emplace(id).first;
    Namespace& space = last->second;
    if (process->ran) space.schedule.stir(now);
    // A pod's bytes go to a GPU holder if there is one, and to its sandbox only if nothing else
    // runs. Among equals they stay where they were.
    const auto rank = [&](const Task& one) {
      return std::tuple(!one.holds_gpu(), one.comm == kSandbox, one.key != space.last_carrier,
                        one.key.start, one.key.pid);
    };
    if (space.carrier == nullptr || rank(*process) < rank(*space.carrier)) space.carrier = process;
  }
  std::erase_if(namespaces_, [](const auto& entry) { return entry.second.carrier == nullptr; });
  std::int64_t malformed = 0;
  for (auto& [id, space] : namespaces_) {
    if (!space.bytes || space.schedule.is_due(now)) malformed += read_bytes(space, now) ? 1 : 0;
    const Task* carrier = std::exchange(space.carrier, nullptr);
    space.last_carrier = carrier->key;
    if (!space.bytes) continue;
    GroupSample group{.id = "net " + std::to_string(id), .process = carrier->key};
    group.readings.set(metric("network_rx_bytes_total"), space.bytes->received);
    group.readings.set(metric("network_tx_bytes_total"), space.bytes->sent);
    groups.emplace(carrier, std::move(group));
  }
  return malformed;
}

void NetReader::add_listeners(const TaskList& tasks, TaskGroups& groups) const {
  const auto add = [&](const Task* task, const Listener& listener) {
    GroupSample group{"listener " + std::to_string(listener.inode)};
    group.readings.set(metric("accept_queue"), listener.queue);
    group.readings.set(metric("accept_queue_limit"), listener.limit);
    groups.emplace(task, std::move(group));
  };
  std::map<std::uint64_t, std::vector<Listener>> tables;
  for (const Task* task : tasks.tasks) {
    if (!task->covered()) continue;
    for (const Listener& listener : task->listeners) add(task, listener);
    if (task->sockets.empty()) continue;
    const auto [table, is_new] = tables.try_emplace(task->network_namespace);
    if (is_new) {
      const bool ours = host_->proc->is_procfs() && table->first == own_namespace_;
      auto own = ours ? own_listeners() : Errno{ENOENT};
      table->second = own ? std::move(*own) : listeners_of(*host_->proc, task->key.pid);
    }
    for (const Listener& listener : table->second) {
      if (std::ranges::binary_search(task->sockets, listener.inode)) add(task, listener);
    }
  }
}

Read<TaskGroups> NetReader::read(const TaskList& tasks) {
  Read<TaskGroups> read{TaskGroups{}};
  read.dropped = add_namespaces(tasks, *read.value);
  add_listeners(tasks, *read.value);
  return read;
}

}  // namespace gputally
