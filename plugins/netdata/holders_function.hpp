#pragma once

#include <string>
#include <string_view>

#include "core/model/report.hpp"

namespace gputally {

/// The live table of GPU holders, as a Netdata function.
class HoldersFunction {
 public:
  static std::string declaration();

  /// Keeps what the table needs of the latest report.
  void update(const Report& report);

  /// Takes more of what Netdata writes to the plugin, and gives the replies to its calls.
  std::string serve(std::string_view bytes);

  /// Netdata has told the plugin to end.
  [[nodiscard]] bool dismissed() const { return dismissed_; }

 private:
  std::string reply(std::string_view line);

  std::vector<std::pair<Row, std::string>> holdings_;  ///< Each has its owner's `limited_by`.
  std::string partial_line_;
  bool in_payload_ = false;
  bool dismissed_ = false;
};

}  // namespace gputally
