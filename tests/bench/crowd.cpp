// What the benchmarks watch and time.
//
//   crowd sleep|wake PROCESSES THREADS DESCRIPTORS
//       So many processes, itself among them, that sleep for ever or wake once a second. It prints
//       a line when all are there.
//   crowd time
//       For each line on standard input, prints the nanoseconds that getppid and a write take.
//   crowd hooks
//       Attaches empty programs to both syscall tracepoints, the floor for any tracer, and waits.

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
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

/// The best of many short batches, which leaves out whatever else the machine does.
template <typename Call>
double nanoseconds_of(Call call) {
  constexpr int kCalls = 2000;
  std::chrono::duration<double, std::nano> best = std::chrono::seconds(1);
  for (int batch = 0; batch < 100; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / kCalls;
}

int time_syscalls() {
  const int null = ::open("/dev/null", O_WRONLY);
  while (std::getchar() != EOF) {
    std::printf("%f ", nanoseconds_of([] { return ::syscall(SYS_getppid); }));
    std::printf("%f\n", nanoseconds_of([&] { return ::write(null, "", 1); }));
    std::fflush(stdout);
  }
  return 0;
}

int attach_empty_hooks() {
  const std::array<bpf_insn, 2> return_0{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  for (const char* tracepoint : {"sys_enter", "sys_exit"}) {
    bpf_prog_load_opts options{.sz = sizeof options, .expected_attach_type = BPF_TRACE_RAW_TP};
    options.attach_btf_id =
        static_cast<__u32>(libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP));
    const int program =
        bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "Dual MIT/GPL", return_0.data(), 2, &options);
    if (bpf_raw_tracepoint_open(nullptr, program) < 0) return 1;
  }
  announce();
  rest(nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "time") return time_syscalls();
  if (mode == "hooks") return attach_empty_hooks();
  if (argc != 5) return 2;
  return gather(mode == "wake", std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4]));
}
