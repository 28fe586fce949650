#include "core/linux/net/listener_reader.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "core/support/text.hpp"

namespace gputally {
namespace {

/// Adds the listeners in one datagram, and says whether the dump has ended.
Result<bool> take_diag_messages(std::string_view bytes, std::vector<Listener>& listeners) {
  while (bytes.size() >= sizeof(nlmsghdr)) {
    nlmsghdr header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    if (header.nlmsg_type == NLMSG_DONE) return true;
    inet_diag_msg socket{};
    if (header.nlmsg_type == NLMSG_ERROR || header.nlmsg_len > bytes.size() ||
        header.nlmsg_len < sizeof header + sizeof socket) {
      return Errno{EPROTO};
    }
    std::memcpy(&socket, bytes.data() + sizeof header, sizeof socket);
    listeners.push_back(
        {.inode = socket.idiag_inode, .queue = socket.idiag_rqueue, .limit = socket.idiag_wqueue});
    bytes.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(header.nlmsg_len), bytes.size()));
  }
  return false;
}

void read_table(const Descriptor& file, std::vector<Listener>& listeners) {
  std::string pending;
  std::array<char, 512> chunk;  // The kernel makes only as many lines as are asked for.
  while (pending.size() < kSmallFile) {
    const ssize_t got = ::read(file.get(), chunk.data(), chunk.size());
    if (got <= 0) return;
    pending.append(chunk.data(), static_cast<std::size_t>(got));
    for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      if (!take_table_line(std::string_view(pending).substr(0, end), listeners)) return;
      pending.erase(0, end + 1);
    }
  }
}

}  // namespace

bool take_table_line(std::string_view line, std::vector<Listener>& listeners) {
  std::array<std::string_view, 10> words;
  for (std::string_view& word : words) word = take_word(line);
  if (words[0] == "sl") return true;
  std::string_view queues = words[4];
  take_until(queues, ':');
  const auto queue = parse_number<std::uint32_t>(queues, 16);
  const auto inode = parse_number<std::uint64_t>(words[9]);
  if (parse_number<int>(words[3], 16) != TCP_LISTEN || !queue || !inode) return false;
  listeners.push_back({.inode = *inode, .queue = *queue});
  return true;
}

Result<std::vector<Listener>> own_listeners() {
  const Descriptor netlink(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!netlink) return Errno{errno};
  std::vector<Listener> listeners;
  for (const int family : {AF_INET, AF_INET6}) {
    struct {
      nlmsghdr header;
      inet_diag_req_v2 query;
    } request{};
    request.header = {.nlmsg_len = sizeof request,
                      .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                      .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
    request.query = {.sdiag_family = static_cast<std::uint8_t>(family),
                     .sdiag_protocol = IPPROTO_TCP,
                     .idiag_states = 1U << TCP_LISTEN};
    if (::send(netlink.get(), &request, sizeof request, 0) < 0) return Errno{errno};
    std::array<char, 32768> reply;
    for (Result<bool> ended = false; !*ended;) {
      const ssize_t got = ::recv(netlink.get(), reply.data(), reply.size(), MSG_DONTWAIT);
      if (got <= 0) return Errno{errno};
      ended = take_diag_messages({reply.data(), static_cast<std::size_t>(got)}, listeners);
      if (!ended) return ended.error();
    }
  }
  return listeners;
}

std::vector<Listener> listeners_of(const Directory& proc, std::uint32_t pid) {
  std::vector<Listener> listeners;
  for (const char* table : {"/net/tcp", "/net/tcp6"}) {
    if (const auto file = proc.open_file(std::to_string(pid) + table)) read_table(*file, listeners);
  }
  return listeners;
}

}  // namespace gputally
