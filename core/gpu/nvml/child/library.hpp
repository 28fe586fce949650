#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

#include "core/gpu/nvml/api.hpp"

namespace gputally::nvml {

/// NVIDIA's library. Any function may be missing from it. It is never unloaded.
class Library {
 public:
  /// Gives the function of that name, or null.
  using Finder = std::function<void*(const char*)>;

  explicit Library(Finder find) : find_(std::move(find)) {}

  /// Absent if the library cannot be loaded, and `why` then says so. CMake picks the file that
  /// defines this.
  static std::optional<Library> load(const std::string& host_root, std::string& why);

  /// Calls the first of `names` that exists. The arguments must have exactly the function's types.
  template <typename... Arguments>
  Code call(std::initializer_list<const char*> names, Arguments... arguments) const {
    for (const char* name : names) {
      if (void* function = find_(name)) {
        return reinterpret_cast<Code (*)(Arguments...)>(function)(arguments...);
      }
    }
    return Code::FunctionNotFound;
  }

 private:
  Finder find_;
};

}  // namespace gputally::nvml
