// Loads for the live tests that Python cannot make. Each starts at a line on standard input.
//
//   workload spin THREADS              spins for ever, and makes no syscall
//   workload churn PROCESSES CALLS     runs processes in turn, each of which calls getppid CALLS
//                                      times and spins for some 2 ms; then prints their CPU seconds
//   workload threads THREADS           the same in threads, without the calls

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

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  const int count = std::stoi(argv[2]);
  constexpr std::chrono::microseconds kLife{2000};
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
