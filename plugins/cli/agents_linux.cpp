// Whether each agent on a Linux host is set up to run gputally, and does.

#include <sys/stat.h>

#include <map>

#include "core/support/file.hpp"
#include "core/support/text.hpp"
#include "plugins/cli/agent_processes_linux.hpp"
#include "plugins/cli/doctor.hpp"
#include "plugins/cli/grants_linux.hpp"
#include "plugins/cli/units_linux.hpp"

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

/// Another file of that name beside this program, in a build folder or below an install prefix.
std::optional<std::string> own_copy_of(const fs::path& target) {
  const fs::path prefix = own_program().parent_path().parent_path();
  for (const char* folder : {"bin", "lib/netdata/plugins.d", "libexec/netdata/plugins.d",
                             "lib/collectd", "lib64/collectd", "lib"}) {
    const fs::path copy = prefix / folder / target.filename();
    std::error_code ignored;
    if (copy != target && fs::exists(copy, ignored)) return copy;
  }
  return std::nullopt;
}

/// The examination of one agent. Paths are the host's, and absolute.
class AgentCheck {
 public:
  AgentCheck(std::string agent, const Directory& root, const Options& options)
      : agent_(std::move(agent)),
        root_path_(options.host_root),
        root_(root),
        wanted_(options.bpf == BpfMode::Off ? kReadingCapabilities : kNeededCapabilities),
        processes_(find_agent_processes(root, agent_)) {}

  /// An agent is in use if it runs gputally, or runs and is set up to.
  Finding run(void (AgentCheck::*examine_setup)()) {
    // What is said of a file tells of its contents, so the caller must be able to read it.
    const CallersRights rights;
    const Paths folders{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin",
                        "/opt/netdata/bin"};
    // An agent in a container has processes here, and no files.
    if (!first_of(folders, agent_).empty()) {
      (this->*examine_setup)();
      examine_unit();
    } else if (!is_serving()) {
      return {agent_, "not installed"};
    }
    const bool in_use = is_serving() || (processes_.running && set_up_);
    if (in_use || faults_.empty()) examine_processes();
    if (faults_.empty()) return {agent_, "ok", remark_};
    faults_.back().commands.push_back("sudo systemctl restart " + agent_);
    return {agent_, "needs mending", remark_, faults_, in_use};
  }

  void telegraf() {
    examine_program({"/usr/local/bin", "/usr/bin"}, "/usr/local/bin", "gputally");
    const auto lines = settings({"/etc/telegraf/telegraf.conf", "/etc/telegraf/telegraf.d"});
    if (has_setting(lines, {"gputally"})) return;
    add_missing_step({"no input runs gputally",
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
    if (!is_serving() && (!exists(plugin) || root_.read_link('.' + plugin))) {
      faults_.push_back({plugin + " is missing, or is a link, which collectd refuses",
                         {install_command(plugin, "644")}});
    }
    if (!has_setting(lines, {"loadplugin", "gputally"})) {
      add_missing_step({"the plugin is not loaded", {append_to(config, {"LoadPlugin gputally"})}});
    }
  }

  void netdata() {
    const std::string prefix = exists("/opt/netdata/bin/netdata") ? "/opt/netdata" : "";
    const std::string config = prefix + "/etc/netdata/netdata.conf";
    // Debian's Netdata has its plugins below lib, and all others below libexec.
    std::string stock = prefix + "/usr/libexec/netdata/plugins.d";
    if (prefix.empty() && (!exists(stock) || exists("/usr/lib/netdata/plugins.d/apps.plugin"))) {
      stock = "/usr/lib/netdata/plugins.d";
    }
    // With no setting of its own, Netdata is set up by the plugin's being there.
    const std::string custom = prefix + "/etc/netdata/custom-plugins.d";
    if (!examine_program({stock, custom}, custom, "gputally.plugin")) set_up_ = false;
    std::map<std::string, std::string> values;
    for (const std::string& setting : settings({config})) {
      std::string_view rest = setting;
      const std::string key(trim(take_until(rest, '=')));
      values[key] = trim(rest);
    }
    const auto own = values.find("gputally");
    if ((own != values.end() ? own->second : values["enable running new plugins"]) != "no") return;
    add_missing_step({"the plugin is turned off in " + config,
                      {"sudo sed -i '/^\\s*gputally\\s*=/d' " + config,
                       append_to(config, {"[plugins]", "gputally = yes"})}});
  }

 private:
  [[nodiscard]] fs::path local(const std::string& path) const {
    return root_path_ / fs::path(path).relative_path();
  }
  [[nodiscard]] bool exists(const std::string& path) const {
    return static_cast<bool>(root_.status('.' + path));
  }

  /// The path of `name` in the first of `folders` that has it; empty if none has.
  [[nodiscard]] std::string first_of(const Paths& folders, const std::string& name) const {
    for (const std::string& folder : folders) {
      if (std::string path = (fs::path(folder) / name).string(); exists(path)) return path;
    }
    return {};
  }

  [[nodiscard]] bool is_serving() const {
    return std::ranges::any_of(processes_.serving, &ServingProcess::certain);
  }

  [[nodiscard]] bool hands_capabilities_on() const {
    return std::ranges::any_of(processes_.serving, &ServingProcess::inherits_capabilities);
  }

  /// The lines of these files, and of the `.conf` files in these folders.
  std::vector<std::string> settings(const Paths& places) {
    Paths files;
    for (const std::string& place : places) {
      const auto names = root_.list('.' + place);
      if (!names) files.push_back(place);
      for (const std::string& name : names ? *names : Paths{}) {
        if (name.ends_with(".conf")) files.push_back(fs::path(place) / name);
      }
    }
    std::vector<std::string> lines;
    for (const std::string& file : files) {
      const auto text = root_.read('.' + file, kLargestConfigMib << 20U);
      if (text) {
        std::ranges::move(settings_in(*text), std::back_inserter(lines));
      } else if ((exists(file) || text.error().code == EACCES) && !is_serving()) {
        has_unread_settings_ = true;
        faults_.push_back({"cannot tell what is set: " + file + ": " + text.error().message() +
                           ". Ask the doctor as an administrator"});
      }
    }
    return lines;
  }

  /// An agent that runs gputally all the same has its settings elsewhere.
  void add_missing_step(Fault fault) {
    if (is_serving()) return;
    set_up_ = false;
    if (!has_unread_settings_) faults_.push_back(std::move(fault));
  }

  [[nodiscard]] std::string install_command(const std::string& target,
                                            const std::string& mode) const {
    if (const auto copy = own_copy_of(target)) {
      return "sudo install -D -m " + mode + ' ' + shell_word(*copy) + ' ' + shell_word(target);
    }
    return exists("/etc/debian_version") ? "sudo apt install --reinstall ./gputally_*.deb"
                                         : "sudo dnf reinstall ./gputally-*.rpm";
  }

  /// The fields of the line of /etc/passwd or /etc/group whose field `index` is `value`.
  [[nodiscard]] std::array<std::string, 4> entry(const char* file, std::size_t index,
                                                 const std::string& value) const {
    const std::string text = root_.read(file, kLargeFile).or_empty();
    for (std::string_view line : split(text, '\n')) {
      std::array<std::string, 4> fields;
      for (std::string& field : fields) field = take_until(line, ':');
      if (fields.at(index) == value) return fields;
    }
    return {};
  }

  /// Says whether the program is in one of `folders`. If it is in none, it belongs in `home`.
  bool examine_program(const Paths& folders, const std::string& home, const std::string& name) {
    const std::string file = first_of(folders, name);
    if (!file.empty()) examine_grants(file);
    if (!file.empty() || is_serving()) return true;
    const std::string target = home + '/' + name;
    const std::string why = name + " is not installed where " + agent_ + " looks";
    // A link to a file that has its capabilities stays current through upgrades.
    if (const auto copy = own_copy_of(target); copy && is_granted(*copy)) {
      faults_.push_back(
          {why, {"sudo mkdir -p " + home, "sudo ln -sf " + shell_word(*copy) + ' ' + target}});
      examine_grants(*copy);
    } else {
      faults_.push_back({why, {install_command(target, "755")}});
      examine_grants(target);
    }
    return false;
  }

  /// The agent's user must be able to run the program, with its capabilities.
  void examine_grants(const std::string& file) {
    const std::string own_group = entry("etc/passwd", 0, agent_)[3];
    if (own_group.empty()) return;  // With no user of its own, it runs as root.
    needs_file_capabilities_ = true;
    struct stat status {};
    if (::stat(local(file).c_str(), &status) != 0 || !is_granted(local(file))) {
      if (hands_capabilities_on()) return;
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
    if (group[2] == own_group || std::ranges::count(split(group[3], ','), agent_) > 0) return;
    faults_.push_back(
        {"the user " + agent_ + " may not run " + file,
         {"sudo usermod -aG " +
          shell_word(group[0].empty() ? std::to_string(status.st_gid) : group[0]) + ' ' + agent_}});
  }

  /// The commands that add these settings to the unit. Drop-ins apply in the order of their names.
  [[nodiscard]] Paths unit_commands(Paths lines) const {
    const std::string folder = "/etc/systemd/system/" + agent_ + ".service.d";
    lines.insert(lines.begin(), "[Service]");
    return {"sudo mkdir -p " + folder, append_to(folder + "/zz-gputally.conf", lines),
            "sudo systemctl daemon-reload"};
  }

  void examine_unit() {
    const auto limits = read_unit_limits(root_, agent_ + ".service");
    if (!limits) return;
    if (const Capabilities lacking = wanted_ & ~limits->bounding_set; lacking != 0) {
      faults_.push_back(
          {"its unit rules out " + names_of(lacking),
           unit_commands({"CapabilityBoundingSet=" + names_of(kNeededCapabilities)})});
    }
    if (limits->no_new_privileges && needs_file_capabilities_ && !hands_capabilities_on()) {
      faults_.push_back({"its unit has NoNewPrivileges, so a program's file brings no capabilities",
                         unit_commands({"NoNewPrivileges=no"})});
    }
  }

  void examine_processes() {
    if (processes_.serving.empty() && faults_.empty()) {
      faults_.push_back({processes_.running ? "it is set up, but is not running gputally: if a "
                                              "restart does not help, see its log"
                                            : "it is set up, but is not running"});
    }
    for (const ServingProcess& process : processes_.serving) {
      const std::string subject = "process " + std::to_string(process.pid);
      if (process.outdated) {
        remark_ =
            subject + " runs a gputally that has since been replaced. Restart " + agent_ + '.';
      }
      if ((process.lacking & wanted_) == 0) continue;
      Fault fault{subject + " runs without " + names_of(process.lacking & wanted_)};
      // A collectd that is not root has no file of ours to take capabilities from.
      if (faults_.empty() && agent_ == "collectd") {
        fault.commands = unit_commands({"AmbientCapabilities=" + names_of(kNeededCapabilities)});
      }
      faults_.push_back(std::move(fault));
    }
  }

  const std::string agent_;
  const fs::path root_path_;
  const Directory& root_;
  const Capabilities wanted_;
  const AgentProcesses processes_;
  bool set_up_ = true;
  bool has_unread_settings_ = false;
  bool needs_file_capabilities_ = false;
  std::string remark_;
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Finding> examine_agents(const Options& options) {
  const auto root = Directory::open(options.host_root);
  if (!root) throw bad_file("host-root", options.host_root, root.error().message());
  return {AgentCheck("telegraf", *root, options).run(&AgentCheck::telegraf),
          AgentCheck("collectd", *root, options).run(&AgentCheck::collectd),
          AgentCheck("netdata", *root, options).run(&AgentCheck::netdata)};
}

}  // namespace gputally
