// Whether each agent on a Linux host is set up to run gputally, and does.

#include <sys/stat.h>

#include <map>

#include "core/linux/host.hpp"
#include "core/linux/proc_files.hpp"
#include "core/support/text.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/cli/grants_linux.hpp"

namespace gputally {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

/// A command that puts `lines` at the end of a file.
std::string append_to(const std::string& file, const std::vector<std::string>& lines) {
  std::string command = "printf '%s\\n'";
  for (const std::string& line : lines) command += ' ' + shell_word(line);
  return command + " | sudo tee -a " + shell_word(file);
}

/// The examination of one agent. Paths are the host's, and absolute.
class AgentCheck {
 public:
  AgentCheck(std::string agent, const Options& options)
      : agent_(std::move(agent)),
        root_path_(options.host_root),
        root_(open_host_directory(options.host_root)) {}

  Finding run(void (AgentCheck::*examine)()) {
    const Paths folders{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin",
                        "/opt/netdata/bin"};
    if (first_of(folders, agent_).empty()) return {agent_, "not installed"};
    (this->*examine)();
    examine_unit();
    if (faults_.empty()) examine_processes();
    if (faults_.empty()) return {agent_, "ok"};
    faults_.back().commands.push_back("sudo systemctl restart " + agent_);
    return {agent_, "needs mending", "", faults_};
  }

  void telegraf() {
    examine_program({"/usr/local/bin", "/usr/bin"}, "gputally");
    const auto lines = settings({"/etc/telegraf/telegraf.conf", "/etc/telegraf/telegraf.d"});
    if (has_setting(lines, {"gputally"})) return;
    faults_.push_back({"no input runs gputally",
                       {"sudo mkdir -p /etc/telegraf/telegraf.d",
                        append_to("/etc/telegraf/telegraf.d/gputally.conf",
                                  {"[[inputs.execd]]", R"(command = ["gputally", "telegraf"])",
                                   R"(signal = "STDIN")"})}});
  }

  void collectd() {
    std::string config = first_of({"/etc/collectd", "/etc"}, "collectd.conf");
    if (config.empty()) config = "/etc/collectd/collectd.conf";
    const auto lines = settings({config, "/etc/collectd/collectd.conf.d", "/etc/collectd.d"});
    std::string folder =
        exists("/usr/lib64/collectd") ? "/usr/lib64/collectd" : "/usr/lib/collectd";
    for (const std::string& line : lines) {
      const auto words = split(line, '"');
      if (words.size() == 2 && lower_case(trim(words[0])) == "plugindir") folder = words[1];
    }
    const std::string plugin = folder + "/gputally.so";
    std::error_code ignored;
    if (!exists(plugin) || fs::is_symlink(local(plugin), ignored)) {
      add_missing_file(plugin + " is missing, or is a link, which collectd refuses", plugin, "644");
    }
    if (!has_setting(lines, {"loadplugin", "gputally"})) {
      faults_.push_back({"the plugin is not loaded", {append_to(config, {"LoadPlugin gputally"})}});
    }
  }

  void netdata() {
    const std::string prefix = exists("/opt/netdata/bin/netdata") ? "/opt/netdata" : "";
    const std::string config = prefix + "/etc/netdata/netdata.conf";
    const std::string stock = prefix + "/usr/libexec/netdata/plugins.d";
    examine_program({prefix + "/etc/netdata/custom-plugins.d",
                     exists(stock) ? stock : "/usr/lib/netdata/plugins.d"},
                    "gputally.plugin");
    std::map<std::string, std::string> values;
    for (const std::string& setting : settings({config})) {
      std::string_view rest = setting;
      const std::string key(trim(take_until(rest, '=')));
      values[key] = trim(rest);
    }
    const auto own = values.find("gputally");
    if ((own != values.end() ? own->second : values["enable running new plugins"]) != "no") return;
    faults_.push_back({"the plugin is turned off in " + config,
                       {"sudo sed -i '/^\\s*gputally\\s*=/d' " + config,
                        append_to(config, {"[plugins]", "gputally = yes"})}});
  }

 private:
  [[nodiscard]] fs::path local(const std::string& path) const {
    return root_path_ / fs::path(path).relative_path();
  }
  [[nodiscard]] bool exists(const std::string& path) const {
    return static_cast<bool>(root_->status('.' + path));
  }

  /// The path of `name` in the first of `folders` that has it; empty if none has.
  [[nodiscard]] std::string first_of(const Paths& folders, const std::string& name) const {
    for (const std::string& folder : folders) {
      if (std::string path = (fs::path(folder) / name).string(); exists(path)) return path;
    }
    return {};
  }

  std::vector<std::string> settings(const Paths& paths) {
    std::vector<fs::path> places;
    for (const std::string& path : paths) places.push_back(local(path));
    return read_settings(places, faults_);
  }

  /// The file is looked for beside this program, in a build folder or below an install prefix.
  void add_missing_file(const std::string& why, const std::string& target,
                        const std::string& mode) {
    const fs::path prefix = own_program().parent_path().parent_path();
    std::string command = "sudo apt install --reinstall ./gputally_*.deb";
    for (const char* folder : {"lib", "lib/collectd", "lib/netdata/plugins.d", "bin"}) {
      const fs::path copy = prefix / folder / fs::path(target).filename();
      std::error_code ignored;
      if (copy == target || !fs::exists(copy, ignored)) continue;
      command =
          "sudo install -D -m " + mode + ' ' + shell_word(copy.string()) + ' ' + shell_word(target);
    }
    faults_.push_back({why, {command}});
  }

  /// The fields of the line of /etc/passwd or /etc/group whose field `index` is `value`.
  [[nodiscard]] std::array<std::string, 4> entry(const char* file, std::size_t index,
                                                 const std::string& value) const {
    const std::string text = root_->read(file, kLargeFile).or_empty();
    for (std::string_view line : split(text, '\n')) {
      std::array<std::string, 4> fields;
      for (std::string& field : fields) field = take_until(line, ':');
      if (fields.at(index) == value) return fields;
    }
    return {};
  }

  /// The agent's user must be able to run the program, with its capabilities. It belongs in the
  /// first of `folders` if it is in none.
  void examine_program(const Paths& folders, const std::string& name) {
    std::string file = first_of(folders, name);
    if (file.empty()) {
      file = folders.front() + '/' + name;
      add_missing_file(name + " is not installed where " + agent_ + " looks", file, "755");
    }
    const std::string own_group = entry("etc/passwd", 0, agent_)[3];
    if (own_group.empty()) return;  // With no user of its own, it runs as root.
    struct stat status {};
    if (::stat(local(file).c_str(), &status) != 0 || !is_granted(local(file))) {
      faults_.push_back({file + " has no capabilities, so it sees only the agent's own processes",
                         grant_commands(file, agent_)});
      return;
    }
    if ((status.st_mode & S_IXOTH) != 0) {
      faults_.push_back(
          {"anyone may run " + file + " with its capabilities", grant_commands(file, agent_)});
      return;
    }
    const auto group = entry("etc/group", 2, std::to_string(status.st_gid));
    if (group[2] == own_group || lists(group[3], agent_)) return;
    faults_.push_back(
        {"the user " + agent_ + " may not run " + file,
         {"sudo usermod -aG " +
          shell_word(group[0].empty() ? std::to_string(status.st_gid) : group[0]) + ' ' + agent_}});
  }

  void examine_unit() {
    const std::string unit = agent_ + ".service";
    const Paths folders{"/etc/systemd/system", "/usr/local/lib/systemd/system",
                        "/lib/systemd/system"};
    Paths files{first_of(folders, unit)};
    if (files.front().empty()) return;
    for (const std::string& folder : folders) files.push_back(fs::path(folder) / (unit + ".d"));
    const auto lines = settings(files);
    constexpr std::string_view kKey = "capabilityboundingset=";
    if (!has_setting(lines, {kKey}) || has_setting(lines, {kKey, "~"})) return;
    constexpr std::string_view kNeeded = "CAP_BPF CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH";
    const auto allowed = [&](std::string_view name) {
      return has_setting(lines, {kKey, lower_case(name)});
    };
    if (std::ranges::all_of(split(kNeeded, ' '), allowed)) return;
    const std::string& own = files[1];
    faults_.push_back({"its unit rules out capabilities that gputally needs",
                       {"sudo mkdir -p " + own,
                        append_to(own + "/gputally.conf",
                                  {"[Service]", "CapabilityBoundingSet=" + std::string(kNeeded)}),
                        "sudo systemctl daemon-reload"}});
  }

  void examine_processes() {
    std::map<std::int64_t, std::string> names;
    std::vector<std::int64_t> parents;
    bool serving = false;
    for (const std::uint32_t pid : root_->list_numbers("proc").or_empty()) {
      const std::string folder = "proc/" + std::to_string(pid);
      const std::string status = root_->read(folder + "/status").or_empty();
      const std::string& name = names[pid] = find_keyed(status, "Name").value_or("");
      if (name == "gputally") parents.push_back(find_keyed_number(status, "PPid").value_or(0));
      serving = serving || (agent_ == "netdata" && name == "gputally.plugin");
      if (agent_ != "collectd" || name != agent_) continue;
      const auto maps = root_->read(folder + "/maps", kLargeFile);
      serving = serving || !maps || contains(*maps, "/gputally.so\n");
    }
    const auto is_agent = [&](std::int64_t pid) { return names[pid] == agent_; };
    if (serving || std::ranges::any_of(parents, is_agent)) return;
    const bool running =
        std::ranges::any_of(names, [&](const auto& one) { return one.second == agent_; });
    faults_.push_back(
        {running
             ? "it is set up, but is not running gputally: if a restart does not help, see its log"
             : "it is set up, but is not running"});
  }

  const std::string agent_;
  const fs::path root_path_;
  const std::shared_ptr<const Directory> root_;
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Finding> examine_agents(const Options& options) {
  return {AgentCheck("telegraf", options).run(&AgentCheck::telegraf),
          AgentCheck("collectd", options).run(&AgentCheck::collectd),
          AgentCheck("netdata", options).run(&AgentCheck::netdata)};
}

}  // namespace gputally
