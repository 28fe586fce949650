#pragma once

#include <string>
#include <vector>

#include "core/linux/tasks/task.hpp"
#include "core/support/directory.hpp"

// The listening TCP sockets of a network namespace, for when eBPF does not read them. Neither way
// walks the established connections.

namespace gputally {

/// The listeners of gputally's own namespace, from sock_diag.
Result<std::vector<Listener>> own_listeners();

/// Adds the listener on one line of `net/tcp`, and says whether more may follow: they come first.
/// A line starts as in `0: 0100007F:1F90 00000000:0000 0A 00000000:00000003 00:00000000 ...`.
bool take_table_line(std::string_view line, std::vector<Listener>& listeners);

/// The listeners of the namespace of a process, from `net/tcp` and `net/tcp6`, which have no
/// limits.
std::vector<Listener> listeners_of(const Directory& proc, std::uint32_t pid);

}  // namespace gputally
