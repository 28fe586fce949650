#include "plugins/common/options/options.hpp"

#include "plugins/common/options/config_file.hpp"
#include "plugins/common/options/flags.hpp"
#include "testing.hpp"

namespace gputally::testing {
namespace {

using Arguments = std::vector<std::string>;

Options from_text(const std::string& text, Frontend frontend = Frontend::CommandLine) {
  return resolve_options(frontend, parse_config("config =\n" + text, "f"));
}

TEST_CASE("each frontend has its defaults") {
  CHECK(from_text("").rules.processes == ProcessRows::All);
  CHECK(from_text("").rules.max_owners == 0);
  CHECK(from_text("", Frontend::Telegraf).rules.processes == ProcessRows::Gpu);
  const Rules collectd = from_text("", Frontend::Collectd).rules;
  CHECK(collectd.processes == ProcessRows::None);
  CHECK(
      (collectd.max_processes == 256 && collectd.max_owners == 512 && collectd.max_syscalls == 8));
}

TEST_CASE("a config file means the same however it is written") {
  for (const std::string text :
       {"watch-cgroups=a,b c\nbpf=poll\nprocess-engines=on",
        "\r\n# x\r\nWatchCgroups = \"a\" , 'b c' # y\r\nBPF: POLL\r\n\r\nProcessEngines\r\n",
        "watch_cgroups a\n  --watch-cgroups \xE2\x80\x9C"
        "b c\xE2\x80\x9D\n"
        "bpf\t=\t'poll'\nprocess-engines = TRUE\n"}) {
    CAPTURE(text);
    const Options options = from_text(text);
    CHECK(options.watch_cgroups == Arguments{"a", "b c"});
    CHECK(options.bpf == BpfMode::Poll);
    CHECK(options.rules.process_engines);
  }
}

TEST_CASE("a list of cgroups means what its writer meant") {
  const auto watched = [](const std::string& value) {
    CAPTURE(value);
    Arguments in_file = from_text("watch-cgroups = " + value).watch_cgroups;
    const std::vector<Setting> flags{{"config", ""}, {"--watch-cgroups", value}};
    CHECK(resolve_options(Frontend::CommandLine, flags).watch_cgroups == in_file);
    return in_file;
  };
  for (const std::string value : {R"(["kubepods", "docker"])",
                                  "['kubepods','docker',]",
                                  "[kubepods docker]",
                                  "{kubepods,docker}",
                                  "kubepods docker",
                                  "kubepods\tdocker",
                                  "kubepods;docker",
                                  "kubepods|docker",
                                  "kubepods*, *docker*",
                                  ".*kubepods.*|docker",
                                  R"("kubepods" "docker")",
                                  R"("kubepods,docker")",
                                  "kubepods,docker;",
                                  "kubepods,docker ; the pods, and more",
                                  "kubepods docker # pods, it's said",
                                  "kubepods,docker# pods",
                                  "kubepods,docker #pods",
                                  "kubepods docker // pods",
                                  "kubepods,docker// pods",
                                  R"(kubepods "docker"#pods)"}) {
    CAPTURE(value);
    CHECK(watched(value) == Arguments{"kubepods", "docker"});
  }
  for (const std::string value : {"*", "/", ".*", "\"*\"", "/sys/fs/cgroup", "/sys/fs/cgroup/*"}) {
    CHECK(watched(value) == Arguments{"/"});
  }
  for (const std::string mount : {"/sys/fs/cgroup", "/host/sys/fs/cgroup/unified",
                                  "/sys/fs/cgroup/memory", "/sys/fs/cgroup/cpu,cpuacct"}) {
    CHECK(watched(mount + "/system.slice/a.service/") == Arguments{"/system.slice/a.service"});
  }
  CHECK(watched(R"(a\x2db.scope, user@1000)") == Arguments{R"(a\x2db.scope)", "user@1000"});
  CHECK(watched("# none").empty());
}

TEST_CASE("a list of cgroups that could mean two things is refused with the cause") {
  const std::map<std::string, std::string> causes{{"kubepods; docker", "commas between entries"},
                                                  {"kubepods ; docker", "commas between entries"},
                                                  {"a ; b ; c", "commas between entries"},
                                                  {"kubepods#pods", "a space before the comment"},
                                                  {"kubepods//pods", "a space before the comment"},
                                                  {"docker-*.scope", "* only at an end"},
                                                  {"^/kubepods", "plain parts"},
                                                  {"$WATCH_CGROUPS", "plain parts"},
                                                  {"[\"kubepods\",", "] on the same line"}};
  for (const auto& one : causes) {
    const std::string message = refusal([&] { from_text("watch-cgroups = " + one.first); });
    CAPTURE(message);
    CHECK((message.starts_with("f, line 2: watch-cgroups: ") && contains(message, one.second)));
  }
}

TEST_CASE("the habits of other formats are understood, or named") {
  const Options options = from_text(
      "[gputally]\n// A comment.\nexport WATCH_CGROUPS=\"a,b\"\nWatchCgroups \"c\" \"d\"\n"
      "state-dir = /a#b ; why\nhost-root = //host/c // why\nmax-owners = 7;\n"
      "Device \"/dev/a\" \"/dev/b\"\ndevice = /dev/qcom,gpu\nidentifier-labels = [user pod]");
  CHECK(options.watch_cgroups == Arguments{"a", "b", "c", "d"});
  CHECK((options.state_dir == "/a#b" && options.host_root == "//host/c"));
  CHECK(options.rules.max_owners == 7);
  CHECK(options.devices == Arguments{"/dev/a", "/dev/b", "/dev/qcom,gpu"});
  CHECK(options.identifier_labels == Arguments{"user", "pod"});

  const auto message = [](const std::string& text) { return refusal([&] { from_text(text); }); };
  CHECK(contains(message("[global]"), "no section but [gputally]"));
  CHECK(contains(message("<Plugin gputally>"), "belongs in collectd.conf"));
  CHECK(contains(message("LoadPlugin gputally"), "belongs in collectd.conf"));
  CHECK(message("export X=1") == "f, line 2: X: no such option; `gputally --help` lists them");
}

TEST_CASE("a mistake is named with its line") {
  const auto message = [](const std::string& text) { return refusal([&] { from_text(text); }); };
  CHECK(message("max-owner = 3") ==
        "f, line 2: max-owner: no such option; the nearest is max-owners");
  CHECK(message("\ninterval = 1,5").starts_with("f, line 3: interval: expected a number"));
  CHECK(message("device = \"x") == "f, line 2: a quote is not closed");
  CHECK(message("= 3") == "f, line 2: expected key = value");
}

TEST_CASE("patterns and labels that would choose nothing are refused") {
  const auto message = [](const std::string& text) { return refusal([&] { from_text(text); }); };
  CHECK(from_text("metrics = device.*, !*.up\nmetrics = owner.threads").metrics ==
        Arguments{"device.*", "!*.up", "owner.threads"});
  for (const std::string pattern : {"device", "device.threads", "!owner.thread", "!", "!!*"}) {
    CHECK(contains(message("metrics = *, " + pattern), "metrics: " + pattern + " matches nothing"));
  }
  CHECK(contains(message("metrics = device.up, !device.*"), "drop all"));
  std::string many = "metrics = *";
  for (int i = 0; i < 256; ++i) many += ",*";
  CHECK(contains(message(many), "at most 256 patterns"));

  CHECK(from_text("IdentifierLabels user, pod").identifier_labels == Arguments{"user", "pod"});
  CHECK(contains(message("identifier-labels = exe"), "expected some of "));
  CHECK(contains(message("identifier-labels = user, user"), "each label once"));
  CHECK(contains(message("identifier-labels = user,pod,model,comm,vendor"), "at most 4 labels"));
}

TEST_CASE("flags win over the example file, before or after the command") {
  const std::array arguments{
      "gputally",
      "--device",
      "/a",
      "--runqueue-histogram",
      "telegraf",
      "--device=/b",
      "--watch-cgroups",
      "x",
      "--signal",
      "NONE",
      "--config=" GPUTALLY_SOURCE_DIR
      "/examples/gputally.conf"};  // NOLINT(bugprone-suspicious-missing-comma)
  const Invocation invocation = parse_command_line(arguments.size(), arguments.data());
  CHECK((invocation.command == "telegraf" && !invocation.signal_on_stdin));
  const Options options = resolve_options(Frontend::Telegraf, invocation.settings);
  CHECK(options.devices == Arguments{"/a", "/b"});
  CHECK(options.watch_cgroups == Arguments{"x"});
  CHECK(options.runqueue_histogram);
  CHECK(options.rules.max_owners == 200);
  CHECK(options.rules.active_percent == 2.5);
}

}  // namespace
}  // namespace gputally::testing
