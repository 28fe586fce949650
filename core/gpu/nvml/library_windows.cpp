#include <windows.h>

#include "core/gpu/nvml/library.hpp"

namespace gputally::nvml {

std::unique_ptr<Library> Library::load(std::string& why) {
  HMODULE module = ::LoadLibraryExW(L"nvml.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (module != nullptr) return std::unique_ptr<Library>(new Library(module));
  why = "the system directory has no nvml.dll";
  return nullptr;
}

Library::~Library() {
  ::FreeLibrary(static_cast<HMODULE>(handle_));
}

void* Library::find(const char* name) const {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace gputally::nvml
