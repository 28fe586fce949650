// What the benchmarks watch.
//
//   crowd sleep|wake PROCESSES THREADS DESCRIPTORS
//       So many processes, itself among them, that sleep for ever or wake once a second. It prints
//       a line when all are there.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

namespace {

[[noreturn]] void* rest(void* wakes) {
  while (true) {
    if (wakes == nullptr) ::pause();
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

void announce() {
  std::puts("ready");
  std::fflush(stdout);
}

int gather(bool wakes, int processes, int threads, int descriptors) {
  std::array<int, 2> everyone{};
  if (::pipe(everyone.data()) != 0) return 1;
  while (::open("/dev/null", O_RDONLY) <= descriptors) {
  }
  bool first = true;
  for (int i = 1; i < processes && first; ++i) first = ::fork() != 0;
  pthread_attr_t small{};
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, std::size_t{64} << 10U);
  pthread_t thread{};
  for (int i = 1; i < threads; ++i) ::pthread_create(&thread, &small, rest, nullptr);
  ::close(everyone[1]);
  if (char end = 0; first && ::read(everyone[0], &end, 1) == 0) announce();
  ::close(everyone[0]);
  rest(wakes ? &small : nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const std::string mode = argv[1];
  return gather(mode == "wake", std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4]));
}
