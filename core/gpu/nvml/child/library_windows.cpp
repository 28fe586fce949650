#include "core/gpu/nvml/child/library.hpp"
#include "core/support/win32.hpp"

namespace gputally::nvml {

std::optional<Library> Library::load(const std::string& /*host_root*/, std::string& why) {
  HMODULE module = ::LoadLibraryExW(L"nvml.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (module == nullptr) {
    why = "the system directory has no nvml.dll";
    return std::nullopt;
  }
  return Library([module](const char* name) {
    return reinterpret_cast<void*>(::GetProcAddress(module, name));
  });
}

}  // namespace gputally::nvml
