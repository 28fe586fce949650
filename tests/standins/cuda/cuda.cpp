// A stand-in for libcuda.so.1 that knows the hardware kit's kernels. It runs none of them: a launch
// takes as long as it would, and becomes a true load on the first GPU of the stand-in for NVML.
// The scenario's `cuda_fails` names a function that gives CUDA_ERROR_UNKNOWN.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <list>
#include <thread>
#include <utility>

#include "tests/standins/nvml/files.hpp"
#include "tests/standins/nvml/work_log.hpp"

using namespace gputally::standin;

namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidValue = 1;
constexpr int kNoDevice = 100;
constexpr int kInvalidContext = 201;
constexpr int kNotFound = 500;
constexpr int kUnknown = 999;
constexpr double kPcieBytesPerSecond = 2e9;
constexpr Micros kProductTime = 15 * kMillisecond;

/// A process has one context, and calls from one thread.
struct Context {
  bool is_current = false;
  unsigned mps_server = kNobody;
  std::uint64_t bytes = 0;
  Micros busy_until = 0;
  bool has_multiplied = false;
  std::string module;
  std::list<std::string> kernels;

  [[nodiscard]] const char* list() const { return mps_server != kNobody ? "mps" : "compute"; }
} context;

unsigned own_pid() {
  return static_cast<unsigned>(::getpid());
}

int outcome(const char* function) {
  if (!context.is_current) return kInvalidContext;
  return current_scenario()->text("cuda_fails") == function ? kUnknown : kSuccess;
}

void wait_for_gpu() {
  std::this_thread::sleep_for(
      std::chrono::microseconds(context.busy_until - current_scenario()->now()));
}

/// The kernels of all processes run one at a time. A file holds the time of the last one's end.
Micros reserve_engine(Micros length) {
  const int file = ::open((scenario_path() + ".engine").c_str(), O_RDWR | O_CREAT, 0666);
  ::flock(file, LOCK_EX);
  Micros free_at = 0;
  if (::pread(file, &free_at, sizeof(free_at), 0) != sizeof(free_at)) free_at = 0;
  const Micros from = std::max(free_at, current_scenario()->now());
  free_at = from + length;
  if (::pwrite(file, &free_at, sizeof(free_at), 0) != sizeof(free_at)) std::abort();
  ::close(file);
  return from;
}

void begin(Load load, Micros length) {
  load.pid = context.mps_server != kNobody ? context.mps_server : own_pid();
  load.from = load.sm > 0 ? reserve_engine(length) : current_scenario()->now();
  load.until = context.busy_until = load.from + length;
  log_load(load);
}

template <typename Value>
Value argument(void** arguments, int index) {
  return *static_cast<Value*>(arguments[index]);
}

/// A whole product would take the CPU minutes, so only its first row is made, and only once.
void multiply_first_row(void** arguments) {
  if (std::exchange(context.has_multiplied, true)) return;
  const auto* left = argument<const float*>(arguments, 0);
  const auto* right = argument<const float*>(arguments, 1);
  auto* product = argument<float*>(arguments, 2);
  const std::size_t side = argument<unsigned>(arguments, 3);
  std::fill_n(product, side, 0);
  for (std::size_t i = 0; i < side; ++i) {
    for (std::size_t column = 0; column < side; ++column) {
      product[column] += left[i] * right[i * side + column];
    }
  }
}

}  // namespace

// A GPU address is a pointer into this process's own memory.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned flags) {
  if (flags != 0) return kInvalidValue;
  return current_scenario()->gpus.empty() ? kNoDevice : kSuccess;
}

int cuGetErrorName(int code, const char** name) {
  *name = code == kNoDevice  ? "CUDA_ERROR_NO_DEVICE"
          : code == kUnknown ? "CUDA_ERROR_UNKNOWN"
                             : nullptr;
  return *name != nullptr ? kSuccess : kInvalidValue;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? kSuccess : kInvalidValue;
}

/// CUDA writes the domain with four digits, where NVML has eight.
int cuDeviceGetPCIBusId(char* out, int size, int /*device*/) {
  const std::string address = current_scenario()->gpus.front().text("pci").substr(4);
  std::strncpy(out, address.c_str(), static_cast<std::size_t>(size));
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kMultiprocessors = 16;
  *value = attribute == kMultiprocessors ? 132 : 0;
  return kSuccess;
}

/// A stand-in MPS daemon leaves its server's PID in the file `control`.
int cuDevicePrimaryCtxRetain(void** out, int /*device*/) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  if (const char* pipes = std::getenv("CUDA_MPS_PIPE_DIRECTORY")) {
    const std::string server = read_file(std::string(pipes) + "/control");
    context.mps_server = static_cast<unsigned>(std::strtoul(server.c_str(), nullptr, 10));
  }
  if (context.mps_server != kNobody) log_holding("compute", context.mps_server, 0);
  log_holding(context.list(), own_pid(), 0);
  *out = &context;
  return kSuccess;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  log_holding(context.list(), own_pid(), std::nullopt);
  if (context.mps_server != kNobody) log_holding("compute", context.mps_server, std::nullopt);
  return kSuccess;
}

int cuCtxSetCurrent(void* wanted) {
  context.is_current = wanted == &context;
  return outcome(__func__);
}

int cuCtxSynchronize() {
  wait_for_gpu();
  return outcome(__func__);
}

int cuMemAlloc_v2(void** out, std::size_t bytes) {
  *out = std::calloc(bytes, 1);
  log_holding(context.list(), own_pid(), context.bytes += bytes);
  return outcome(__func__);
}

int cuMemAllocHost_v2(void** out, std::size_t bytes) {
  *out = std::calloc(bytes, 1);
  return outcome(__func__);
}

/// It is traffic on no engine. Buffers of more than 16 MiB take their time, but are not moved.
int cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) {
  begin({.pcie_received = kPcieBytesPerSecond},
        static_cast<Micros>(static_cast<double>(bytes) / kPcieBytesPerSecond * kSecond));
  if (bytes <= 16U << 20U) std::memcpy(to, from, bytes);
  wait_for_gpu();
  return outcome(__func__);
}

int cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  wait_for_gpu();
  std::memcpy(to, from, bytes);
  return outcome(__func__);
}

int cuModuleLoadData(void** out, const char* text) {
  context.module = text;
  *out = &context.module;
  return outcome(__func__);
}

int cuModuleGetFunction(void** out, void* /*module*/, const char* name) {
  if (context.module.find(".entry " + std::string(name) + "(") == std::string::npos)
    return kNotFound;
  *out = &context.kernels.emplace_back(name);
  return outcome(__func__);
}

int cuLaunchKernel(void* kernel, unsigned columns, unsigned rows, unsigned /*layers*/,
                   unsigned threads, unsigned /*threads_y*/, unsigned /*threads_z*/,
                   unsigned /*shared_bytes*/, void* /*stream*/, void** arguments,
                   void** /*extra*/) {
  const auto is_asked = [&](const std::string& name) { return &name == kernel; };
  const auto found = std::find_if(context.kernels.begin(), context.kernels.end(), is_asked);
  if (found == context.kernels.end() || columns == 0 || threads > 1024) return kInvalidValue;
  if (const int code = outcome(__func__)) return code;
  if (*found == "multiply") {
    const auto side = argument<unsigned>(arguments, 3);
    if (rows != side || columns * threads != side) return kInvalidValue;
    multiply_first_row(arguments);
    begin({.sm = 100, .memory = 30, .sm_active = 98, .dram = 30}, kProductTime);
  } else {
    const double multiprocessors = std::min(100.0, 100.0 * columns / 132);
    begin({.sm = 100, .sm_active = multiprocessors}, argument<Micros>(arguments, 0) / 1000);
  }
  return kSuccess;
}
}
// NOLINTEND(readability-identifier-naming)
