#pragma once

#include <malloc.h>

namespace gputally {

/// glibc gives each thread a heap of its own, and no other thread can use what is free there. Ours
/// mostly take turns, so they gain nothing by that. Call this before a thread starts.
inline void use_one_heap() {
  ::mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
}

}  // namespace gputally
