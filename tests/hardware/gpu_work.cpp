#include "gpu_work.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "driver_library.hpp"
#include "embedded/kernels_ptx.hpp"

namespace gputally::hardware {
namespace {

using GpuAddress = std::uint64_t;
/// Does one piece of a job's work, in no more than about the time that is left.
using Step = std::function<void(Micros left, Truth&)>;

constexpr int kSymbolNotFound = 500;
constexpr int kMultiprocessorsAttribute = 16;
constexpr int kWatchdogAttribute = 17;
constexpr std::size_t kHeldBytes = std::size_t{256} << 20U;
constexpr std::size_t kCopyBytes = std::size_t{64} << 20U;
constexpr unsigned kSide = 2048;
constexpr unsigned kThreadsInBlock = 256;

class Cuda {
 public:
  Cuda() {
    call("cuInit", 0U);
    call("cuDeviceGet", &device_, 0);
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const int code = library_.call(name, arguments...);
    if (code == 0) return;
    const char* word = nullptr;
    library_.call("cuGetErrorName", code, &word);
    throw std::runtime_error(std::string(name) + " gives " +
                             (word != nullptr ? word : std::to_string(code)));
  }

  [[nodiscard]] int device() const { return device_; }

  [[nodiscard]] unsigned attribute(int which) const {
    int value = 0;
    call("cuDeviceGetAttribute", &value, which, device_);
    return static_cast<unsigned>(value);
  }

 private:
  DriverLibrary library_{"libcuda.so.1", kSymbolNotFound};
  int device_ = 0;
};

/// A context on the GPU, with the kernels and one block of memory.
class Context {
 public:
  Context() {
    void* context = nullptr;
    cuda_.call("cuDevicePrimaryCtxRetain", &context, cuda_.device());
    cuda_.call("cuCtxSetCurrent", context);
    cuda_.call("cuMemAlloc_v2", &memory_, kHeldBytes);
  }

  void release() const { cuda_.call("cuDevicePrimaryCtxRelease_v2", cuda_.device()); }

  [[nodiscard]] Step prepare(const Job& job) const {
    switch (job.work) {
      case Work::Kernels:
        return burner(job.kernel);
      case Work::Copies:
        return copier();
      case Work::Spin:
        return spinner();
      case Work::MatrixProduct:
        return multiplier();
      case Work::ProductsThenSpin:
        return hanger();
      case Work::None:
        break;
    }
    return nullptr;
  }

 private:
  [[nodiscard]] void* load(const char* name) const {
    void* module = nullptr;
    void* kernel = nullptr;
    cuda_.call("cuModuleLoadData", &module, std::string(embedded::kernels_ptx()).c_str());
    cuda_.call("cuModuleGetFunction", &kernel, module, name);
    return kernel;
  }

  /// Runs a kernel to its end, and gives how long that took.
  template <typename... Arguments>
  Micros run(void* kernel, unsigned columns, unsigned rows, unsigned threads,
             Arguments... arguments) const {
    std::array<void*, sizeof...(arguments)> addresses{&arguments...};
    void* const default_stream = nullptr;
    void** const no_extras = nullptr;
    const Micros began = boot_time();
    cuda_.call("cuLaunchKernel", kernel, columns, rows, 1U, threads, 1U, 1U, 0U, default_stream,
               addresses.data(), no_extras);
    cuda_.call("cuCtxSynchronize");
    return boot_time() - began;
  }

  [[nodiscard]] Step burner(Micros length) const {
    // One block for each multiprocessor, so that all of them run at once.
    const unsigned blocks = cuda_.attribute(kMultiprocessorsAttribute);
    return [this, length, blocks, kernel = load("burn")](Micros, Truth& truth) {
      run(kernel, blocks, 1, 32, static_cast<std::uint64_t>(length) * 1000);
      truth.on_engine += length;
    };
  }

  [[nodiscard]] Step copier() const {
    void* pinned = nullptr;
    cuda_.call("cuMemAllocHost_v2", &pinned, kCopyBytes);
    return [this, pinned](Micros, Truth& truth) {
      cuda_.call("cuMemcpyHtoD_v2", memory_, pinned, kCopyBytes);
      truth.bytes_copied += kCopyBytes;
    };
  }

  [[nodiscard]] Step spinner() const {
    const unsigned unset = 0;
    cuda_.call("cuMemcpyHtoD_v2", memory_, &unset, sizeof(unset));
    // A GPU that drives a display ends kernels that run for more than a few seconds.
    const bool has_watchdog = cuda_.attribute(kWatchdogAttribute) != 0;
    return [this, has_watchdog, kernel = load("spin")](Micros left, Truth& truth) {
      const auto limit = static_cast<std::uint64_t>(has_watchdog ? std::min(left, kSecond) : left);
      // A collective, too, has a few blocks only.
      truth.on_engine += run(kernel, 4, 1, kThreadsInBlock, limit * 1000, memory_);
    };
  }

  /// Squares a matrix of small whole numbers, so that the result can be checked exactly.
  [[nodiscard]] Step multiplier() const {
    std::vector<float> matrix(std::size_t{kSide} * kSide);
    std::uint32_t noise = 1;
    for (float& element : matrix) {
      noise = noise * 1664525U + 1013904223U;
      element = static_cast<float>(noise >> 26U) - 32;
    }
    const std::size_t bytes = matrix.size() * sizeof(float);
    const GpuAddress product = memory_ + bytes;
    cuda_.call("cuMemcpyHtoD_v2", memory_, matrix.data(), bytes);
    const auto multiply = [this, product, kernel = load("multiply")] {
      return run(kernel, kSide / kThreadsInBlock, kSide, kThreadsInBlock, memory_, memory_, product,
                 kSide);
    };
    multiply();
    float expected = 0;
    for (std::size_t i = 0; i < kSide; ++i) expected += matrix[i] * matrix[i * kSide + kSide - 1];
    float last_of_first_row = 0;
    cuda_.call("cuMemcpyDtoH_v2", &last_of_first_row, product + (kSide - 1) * sizeof(float),
               sizeof(float));
    if (last_of_first_row != expected) throw std::runtime_error("the matrix product is wrong");
    return [multiply](Micros, Truth& truth) { truth.on_engine += multiply(); };
  }

  /// Works for the first third of its time, and then hangs.
  [[nodiscard]] Step hanger() const {
    const Step multiply = multiplier();
    return [multiply, spin = spinner()](Micros left, Truth& truth) {
      (truth.waited < left / 2 ? multiply : spin)(left, truth);
    };
  }

  Cuda cuda_;
  GpuAddress memory_ = 0;
};

}  // namespace

std::string pci_address_of_gpu() {
  const Cuda cuda;
  std::array<char, 32> address{};
  cuda.call("cuDeviceGetPCIBusId", address.data(), static_cast<int>(address.size()), cuda.device());
  return address.data();
}

Truth run_job(const Job& job, Micros length, const std::function<void()>& wait_for_start) {
  const Context context;
  const auto step = context.prepare(job);
  wait_for_start();
  Truth truth;
  const Micros began = boot_time();
  const Micros end = began + length;
  Micros last_work = began;
  // After a delay, the rhythm goes on from the present and does not catch up.
  for (Micros next = began; step && next < end; next = std::max(next + job.period, last_work)) {
    sleep_until(next);
    const Micros now = boot_time();
    if (now >= end) break;
    truth.longest_pause = std::max(truth.longest_pause, now - last_work);
    step(end - now, truth);
    last_work = boot_time();
    truth.waited += last_work - now;
  }
  sleep_until(end);
  truth.elapsed = boot_time() - began;
  truth.longest_pause = std::max(truth.longest_pause, began + truth.elapsed - last_work);
  context.release();
  return truth;
}

}  // namespace gputally::hardware
