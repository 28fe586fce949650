// What an ordinary user can do to a monitor. Each mode prints a line when it is ready, and goes on
// until it is killed.
//
//   nuisance children COUNT NODE
//       So many sleeping children, each with a name of its own, that inherit a descriptor on NODE.
//   nuisance storm COUNT PER_SECOND
//       After a line on standard input, so many short processes with a name each. It prints a
//       second line when they are over.
//   nuisance mappings COUNT NODE FILE
//       Holds NODE, maps FILE so many times, and keeps loading and unloading code.
//   nuisance dups COUNT NODE
//       Holds so many descriptors on NODE, and keeps opening and closing one more.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

namespace {

constexpr std::size_t kPage = 4096;
constexpr std::chrono::milliseconds kPause{100};

void announce() {
  std::puts("ready");
  std::fflush(stdout);
}

[[noreturn]] void rest() {
  while (true) ::pause();
}

void take_name(int number) {
  ::prctl(PR_SET_NAME, ('n' + std::to_string(number)).c_str());
}

int have_children(int count) {
  for (int i = 0; i < count; ++i) {
    // A child inherits the name, and so is never seen under another.
    take_name(i);
    const pid_t child = ::fork();
    if (child < 0) return 1;
    if (child == 0) rest();
  }
  // The children hold the node, and are nobody's kin.
  ::close(3);
  announce();
  rest();
}

int storm(int count, int per_second) {
  announce();
  std::getchar();
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    if (i % 100 == 0) {
      std::this_thread::sleep_until(began + std::chrono::microseconds(1000000LL * i / per_second));
    }
    const pid_t child = ::fork();
    if (child == 0) {
      take_name(i);
      ::_exit(0);
    }
    if (child < 0 || ::waitpid(child, nullptr, 0) != child) return 1;
  }
  announce();
  rest();
}

int map_often(int count, const char* path) {
  const int file = ::open(path, O_RDONLY);
  const auto map = [&] {
    return ::mmap(nullptr, kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  };
  for (int i = 0; i < count; ++i) {
    if (map() == MAP_FAILED) return 1;
  }
  announce();
  for (std::size_t pages = 1;; pages = pages % 1000 + 1) {
    void* code = ::mmap(nullptr, pages * kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    std::this_thread::sleep_for(kPause);
    ::munmap(code, pages * kPage);
  }
}

int duplicate(int count, int node) {
  for (int i = 1; i < count; ++i) {
    if (::dup(node) < 0) return 1;
  }
  announce();
  while (true) {
    ::close(::open("/proc/self/fd/3", O_PATH));
    std::this_thread::sleep_for(kPause);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const std::string mode = argv[1];
  const int count = std::stoi(argv[2]);
  if (mode == "storm") return storm(count, std::stoi(argv[3]));
  // A node that has no driver behind it can be opened only as a path.
  int node = ::open(argv[3], O_RDONLY);
  if (node < 0) node = ::open(argv[3], O_PATH);
  if (node != 3) return 1;
  if (mode == "children") return have_children(count);
  if (mode == "dups") return duplicate(count, node);
  return mode == "mappings" && argc == 5 ? map_often(count, argv[4]) : 2;
}
