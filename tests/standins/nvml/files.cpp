#include "files.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace gputally::standin {
namespace {

std::string find_scenario() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
  if (const char* named = std::getenv("NVML_SCENARIO")) return named;
  const auto folder = std::filesystem::path(library_path()).parent_path();
  for (const auto& place : {folder.parent_path(), folder}) {
    std::error_code error;
    const auto path = std::filesystem::canonical(place / "nvml.json", error);
    if (!error) return path.string();
  }
  return "";
}

}  // namespace

const std::string& scenario_path() {
  static const std::string& path = *new std::string(find_scenario());
  return path;
}

std::string read_file(const std::string& path, std::size_t offset) {
  std::string text;
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return text;
  std::fseek(file, static_cast<long>(offset), SEEK_SET);
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file)) {
    text.append(block.data(), size);
  }
  std::fclose(file);
  return text;
}

void append_line(const char* suffix, const std::string& line) {
  if (scenario_path().empty()) return;
  std::FILE* file = std::fopen((scenario_path() + suffix).c_str(), "ab");
  if (file == nullptr) return;
  std::fputs((line + '\n').c_str(), file);
  std::fclose(file);
}

}  // namespace gputally::standin
