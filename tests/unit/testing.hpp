#pragma once

#if __has_include(<catch2/catch.hpp>)
#include <catch2/catch.hpp>
#else
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
using Catch::Approx;
#endif

#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "core/support/text.hpp"

namespace gputally::testing {

/// A public sample. Tests that need one have the tag `[.samples]`, and run as a suite of their own.
inline std::string sample(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(GPUTALLY_SOURCE_DIR "/../shared/samples/" + name).rdbuf();
  return text.str();
}

/// The rows of a tab-separated sample, by column name. A dash stands for nothing.
inline std::vector<std::map<std::string, std::string>> sample_table(const std::string& name) {
  const std::string text = sample(name);
  if (text.empty()) FAIL("the public sample " << name << " is not here");
  std::string_view rest = text;
  const auto columns = split(take_until(rest, '\n'), '\t');
  std::vector<std::map<std::string, std::string>> rows;
  for (std::string_view line : split(rest, '\n')) {
    auto& row = rows.emplace_back();
    for (const std::string_view column : columns) {
      const std::string_view cell = take_until(line, '\t');
      row[std::string(column)] = cell == "-" ? "" : cell;
    }
  }
  return rows;
}

/// The message with which `action` refuses its input; empty if it does not.
template <typename Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return {};
}

}  // namespace gputally::testing
