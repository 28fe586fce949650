#pragma once

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tuple>

#include "core/support/result.hpp"
#include "core/support/text.hpp"

// Files that the user names, on any system.

namespace gputally {

struct FileCloser {
  void operator()(std::FILE* file) const { std::ignore = std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Throws std::system_error, which names `path`.
inline void write_all(const File& file, std::string_view text, const std::string& path) {
  std::ignore = std::setvbuf(file.get(), nullptr, _IONBF, 0);
  if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size()) {
    throw std::system_error(errno, std::generic_category(), path);
  }
}

/// The error for a file that is not what `option` asks for.
inline std::invalid_argument bad_file(std::string_view option, const std::string& path,
                                      const std::string& problem) {
  return std::invalid_argument(printable(std::string(option) + ": " + path + ": " + problem));
}

/// Throws that error.
inline File open_named_file(std::string_view option, const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) throw bad_file(option, path, Errno{errno}.message());
  return file;
}

}  // namespace gputally
