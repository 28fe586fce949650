#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace gputally::hardware {

/// One of the host's NVIDIA libraries. It stays loaded until the process ends.
class DriverLibrary {
 public:
  /// `missing` is the code that stands for a function that the library lacks.
  DriverLibrary(const char* name, int missing)
      : handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)), missing_(missing) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the message is kept for each thread.
    if (handle_ == nullptr) throw std::runtime_error(::dlerror());
  }

  /// The arguments must have exactly the function's types.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = ::dlsym(handle_, name);
    if (function == nullptr) return missing_;
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* handle_;
  int missing_;
};

}  // namespace gputally::hardware
