// The doctor's commands on Windows, for an administrator's PowerShell.

#include <cstdlib>

#include "core/support/text.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/common/runtime/platform.hpp"

namespace gputally {
namespace {

namespace fs = std::filesystem;

std::string quote(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word.append(c == '\'' ? 2 : 1, c);
  return word + '\'';
}

/// The config file is beside the programs.
fs::path beside_program(const char* name) {
  return fs::path(default_config_path()).replace_filename(name);
}

struct Setup {
  bool runs_gputally = false;
  std::vector<Fault> faults;
};

Setup examine_telegraf(const fs::path& home) {
  std::vector<Fault> faults;
  const fs::path config = home / "telegraf.conf";
  if (has_setting(read_settings({config, home / "telegraf.d"}, faults), {"gputally"}))
    return {true, std::move(faults)};
  const std::string command =
      "command = ['" + beside_program("gputally.exe").string() + "', 'telegraf']";
  faults.push_back({"no input runs gputally",
                    {"Add-Content " + quote(config.string()) + " '[[inputs.execd]]'," +
                     quote(command) + ',' + quote("signal = 'STDIN'")}});
  return {false, std::move(faults)};
}

Setup examine_netdata(const fs::path& home) {
  const fs::path folder = home / "etc" / "netdata" / "custom-plugins.d";
  std::error_code ignored;
  if (fs::exists(folder / "gputally.plugin.exe", ignored)) return {true};
  return {false,
          {{"gputally.plugin.exe is not installed where Netdata looks",
            {"New-Item -Force -ItemType Directory " + quote(folder.string()),
             "Copy-Item " + quote(beside_program("gputally.plugin.exe").string()) + ' ' +
                 quote(folder.string())}}}};
}

Finding examine(const std::string& agent, Setup (*setup_at)(const fs::path&)) {
  const char* programs =
      std::getenv("ProgramFiles");  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  const fs::path home = fs::path(programs != nullptr ? programs : R"(C:\Program Files)") / agent;
  std::error_code ignored;
  if (!fs::exists(home, ignored)) return {agent, "not installed"};
  auto [in_use, faults] = setup_at(home);
  if (faults.empty())
    return {agent, "ok", "It is set up. Whether its service runs was not checked."};
  faults.back().commands.push_back("Restart-Service " + agent);
  return {agent, "needs mending", "", std::move(faults), in_use};
}

}  // namespace

std::vector<std::string> commands_for(Cause cause, const Report& /*report*/,
                                      const Options& options) {
  switch (cause) {
    case Cause::Released:
      return {"Remove-Item " + quote(options.release_file)};
    case Cause::CounterAccess:
      // The group's name is translated, and its identifier is not.
      return {"Add-LocalGroupMember -SID S-1-5-32-558 -Member $env:USERNAME"};
    case Cause::CountersBroken:
      return {"lodctr /R"};
    default:
      return {};
  }
}

std::vector<Finding> examine_agents(const Options& /*options*/) {
  return {examine("telegraf", examine_telegraf), examine("netdata", examine_netdata)};
}

}  // namespace gputally
