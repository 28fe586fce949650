#pragma once

#include <initializer_list>
#include <memory>
#include <string>

#include "core/gpu/nvml/api.hpp"

namespace gputally::nvml {

/// NVIDIA's library, loaded at run time from the system's own search path. Any function may be
/// missing from it.
class Library {
 public:
  /// Null if it cannot be loaded; `why` then says so.
  static std::unique_ptr<Library> load(std::string& why);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  [[nodiscard]] bool has(const char* name) const { return find(name) != nullptr; }

  /// Calls the first of `names` that exists. The arguments must have exactly the function's types.
  template <typename... Arguments>
  Code call(std::initializer_list<const char*> names, Arguments... arguments) const {
    for (const char* name : names) {
      if (void* function = find(name)) {
        return reinterpret_cast<Code (*)(Arguments...)>(function)(arguments...);
      }
    }
    return Code::FunctionNotFound;
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] void* find(const char* name) const;

  void* handle_;
};

}  // namespace gputally::nvml
