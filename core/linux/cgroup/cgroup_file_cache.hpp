#pragma once

#include <string>
#include <unordered_map>

#include "core/support/directory.hpp"

namespace gputally {

/// Reads each cgroup file once in a poll, however many owners share it.
///
/// Opening one costs more than reading it, so files stay open from poll to poll. They take only
/// descriptors that select() cannot use, so that the agent around gputally never runs short. Where
/// the process's limit allows none of those, each poll opens its files anew.
class CgroupFileCache {
 public:
  explicit CgroupFileCache(const Directory& root) : root_(root) {}

  /// Empty if the file is not there.
  const std::string& text(const std::string& directory, std::string_view name);
  /// Ends a poll, and says whether any file was refused in it.
  bool finish();

 private:
  struct File {
    Descriptor fd;
    std::string text;
    bool current = false;
  };

  void open_and_read(const std::string& path, File& file);

  const Directory& root_;
  std::unordered_map<std::string, File> files_;
  std::string path_;
  bool denied_ = false;
};

}  // namespace gputally
