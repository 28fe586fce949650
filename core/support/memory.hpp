#pragma once

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <string_view>

namespace gputally {

/// glibc gives each thread a heap of its own, and no other thread can use what is free there. Ours
/// mostly take turns, so they gain nothing by that. Call this before a thread starts.
inline void use_one_heap() {
  ::mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
}

/// Unmaps the whole pages of a constant that has been copied. They come back from the file if they
/// are read again.
inline void release_pages(std::string_view constant) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* start = const_cast<char*>(constant.data());
  std::size_t size = constant.size();
  if (std::align(page, page, start, size) != nullptr) {
    ::madvise(start, size - size % page, MADV_DONTNEED);
  }
}

}  // namespace gputally
