// Loads for the live tests that Python cannot make. Each starts at a line on standard input.
//
//   workload spin THREADS              spins for ever, and makes no syscall
//   workload churn PROCESSES CALLS     runs processes in turn, each of which calls getppid CALLS
//                                      times and spins for some 2 ms; then prints their CPU seconds
//   workload threads THREADS           the same in threads, without the calls
//   workload call PERCENT              calls getppid for that much of each second, or for all of it
//                                      with 0, until the next line; prints how often, and waits
//                                      again

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

namespace {

/// The steady clock needs no syscall, so the kernel is not prompted to bring CPU time up to date.
void spin_for(std::chrono::microseconds span) {
  const auto end = std::chrono::steady_clock::now() + span;
  while (std::chrono::steady_clock::now() < end) {
  }
}

[[noreturn]] void spin() {
  for (std::atomic<unsigned> turns = 0;;) ++turns;
}

void print_cpu_seconds(int whose) {
  rusage usage{};
  ::getrusage(whose, &usage);
  std::printf("%f\n",
              static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                  static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
  std::fflush(stdout);
}

void call_until_told(int percent) {
  using Clock = std::chrono::steady_clock;
  std::atomic<bool> is_told = false;
  std::thread listener([&] {
    std::getchar();
    is_told = true;
  });
  long long calls = 0;
  for (auto second = Clock::now(); !is_told; second += std::chrono::seconds(1)) {
    std::this_thread::sleep_until(second);
    const auto end = second + std::chrono::milliseconds(percent > 0 ? percent * 10 : 1000);
    while (!is_told && Clock::now() < end) {
      for (int i = 0; i < 100; ++i, ++calls) ::syscall(SYS_getppid);
    }
  }
  listener.join();
  std::printf("%lld\n", calls);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  const int count = std::stoi(argv[2]);
  constexpr std::chrono::microseconds kLife{2000};
  if (mode == "call") {
    while (std::getchar() != EOF) call_until_told(count);
    return 0;
  }
  std::getchar();
  if (mode == "spin") {
    for (int i = 1; i < count; ++i) std::thread(spin).detach();
    spin();
  }
  for (int i = 0; i < count; ++i) {
    if (mode == "threads") {
      std::thread(spin_for, kLife).join();
    } else if (::fork() == 0) {
      for (int calls = std::stoi(argv[3]); calls > 0; --calls) ::syscall(SYS_getppid);
      spin_for(kLife);
      ::_exit(0);
    } else {
      ::wait(nullptr);
    }
  }
  print_cpu_seconds(mode == "threads" ? RUSAGE_SELF : RUSAGE_CHILDREN);
  std::getchar();
}
