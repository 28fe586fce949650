#pragma once

#include <string>

// The scenario's file, and the logs beside it.

namespace gputally::standin {

/// NVML_SCENARIO, else the `nvml.json` above the library's folder or in it, with links followed.
const std::string& scenario_path();

/// What the file has from `offset` on. Empty if it cannot be read.
std::string read_file(const std::string& path, std::size_t offset = 0);

/// Adds a line to the file whose name is the scenario's with `suffix`, if that can be written.
void append_line(const char* suffix, const std::string& line);

/// The path from which this library was loaded.
std::string library_path();

}  // namespace gputally::standin
