#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "core/support/text.hpp"
#include "plugins/common/encoding/metric_selection.hpp"
#include "plugins/common/options/options.hpp"
#include "plugins/common/options/value_parser.hpp"

namespace gputally {
namespace {

using Setter = std::function<void(Options&, std::string_view)>;

template <typename T>
T choose(std::string_view text, std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string words;
  for (const auto& [word, value] : choices) {
    if (lower_case(text) == word) return value;
    words.append(words.empty() ? "" : ", ").append(word);
  }
  throw std::invalid_argument("expected one of " + words);
}

bool yes_or_no(std::string_view text) {
  return choose<bool>(text, {{"on", true},
                             {"off", false},
                             {"true", true},
                             {"false", false},
                             {"yes", true},
                             {"no", false},
                             {"1", true},
                             {"0", false}});
}

double number_between(std::string_view text, double least, double most) {
  const auto number = parse_number<double>(text);
  if (number >= least && number <= most) return *number;
  std::string message = "expected a number from ";
  append_number(message, least);
  message += " to ";
  append_number(message, most);
  throw std::invalid_argument(message);
}

Setter threshold(double Rules::*field, double least, double most) {
  return [=](Options& options, std::string_view text) {
    options.rules.*field = number_between(text, least, most);
  };
}

Setter cap(std::size_t Rules::*field) {
  return [=](Options& options, std::string_view text) {
    const auto number = parse_number<double>(text);
    if (!(number >= 0 && number <= 1e9) || *number != std::floor(*number)) {
      throw std::invalid_argument("expected a whole number, or 0 for no limit");
    }
    options.rules.*field = static_cast<std::size_t>(*number);
  };
}

std::string path(std::string_view text) {
  if (text.empty()) throw std::invalid_argument("expected a path");
  return std::string(text);
}

void add_items(std::vector<std::string>& list, std::vector<std::string> items) {
  std::ranges::move(items, std::back_inserter(list));
}

/// A node's name may have a comma, so only absolute paths make a list.
void add_devices(Options& options, std::string_view text) {
  const std::vector<std::string> items = parse_list(text);
  const auto is_absolute = [](const std::string& item) { return item.starts_with('/'); };
  const bool is_list = !items.empty() && std::ranges::all_of(items, is_absolute);
  add_items(options.devices, is_list ? items : std::vector{path(parse_value(text))});
}

void add_metric_patterns(Options& options, std::string_view text) {
  constexpr std::size_t kMostPatterns = 256;
  const std::vector<std::string> patterns = parse_list(text);
  if (options.metrics.size() + patterns.size() > kMostPatterns) {
    throw std::invalid_argument("expected at most " + std::to_string(kMostPatterns) + " patterns");
  }
  for (const std::string& pattern : patterns) {
    const std::string plain = pattern.substr(pattern.starts_with('!') ? 1 : 0);
    if (plain.starts_with('!') || MetricSelection({&plain, 1}).empty()) {
      throw std::invalid_argument(std::string(truncate_utf8(pattern, 80)) +
                                  " matches nothing in `gputally metrics`; expected kind.field");
    }
    options.metrics.push_back(pattern);
  }
}

void add_identifier_labels(Options& options, std::string_view text) {
  constexpr std::size_t kMostLabels = 4;
  std::set<std::string_view> known;
  for (const KindInfo& kind : kinds()) {
    for (const LabelInfo& label : kind.labels) {
      if (label.role == Role::Note) known.insert(label.name);
    }
  }
  std::vector<std::string>& labels = options.identifier_labels;
  add_items(labels, parse_list(text));
  if (labels.size() > kMostLabels) {
    throw std::invalid_argument("expected at most " + std::to_string(kMostLabels) + " labels");
  }
  for (const std::string& label : labels) {
    if (std::ranges::count(labels, label) > 1) {
      throw std::invalid_argument("expected each label once");
    }
    if (known.contains(label)) continue;
    std::string names;
    for (const std::string_view name : known) names.append(names.empty() ? "" : ", ").append(name);
    throw std::invalid_argument("expected some of " + names);
  }
}

}  // namespace

std::span<const OptionInfo> option_table() {
  using Text = std::string_view;
  // clang-format off
  static const std::vector<OptionInfo> kTable{
    {"interval", "S", "2, or the agent's", "Seconds between reports; fractions are allowed.",
     [](Options& o, Text text) { o.interval = number_between(text, 0.01, 86400); }},
    {"watch-cgroups", "A,B", "`$WATCH_CGROUPS`", "Also cover every process whose cgroup path contains one of these. `/` covers all.",
     [](Options& o, Text text) { add_items(o.watch_cgroups, parse_cgroup_list(text)); }, &Options::watch_cgroups},
    {"device", "PATH", "", "Count this character device as a GPU too. May be repeated.",
     add_devices, &Options::devices},
    {"processes", "none|gpu|all", "`all`; `gpu` for Telegraf and Netdata; `none` for collectd", "Which covered processes get rows of their own.",
     [](Options& o, Text text) {
       o.rules.processes = choose<ProcessRows>(text, {{"none", ProcessRows::None}, {"gpu", ProcessRows::Gpu}, {"all", ProcessRows::All}});
     }},
    {"process-engines", "", "off", "Add `process_engine` rows.",
     [](Options& o, Text text) { o.rules.process_engines = yes_or_no(text); }},
    {"max-processes", "N", "0; 256 for agents", "Most processes with rows of their own; 0 is no limit.",
     cap(&Rules::max_processes)},
    {"max-owners", "N", "0; 512 for agents", "Most owners with rows of their own; 0 is no limit.",
     cap(&Rules::max_owners)},
    {"max-syscalls", "N", "0; 8 for agents", "Most syscalls named for one process or owner; 0 is no limit.",
     cap(&Rules::max_syscalls)},
    {"metrics", "PATTERNS", "all", "The fields that agents get, as `kind.field` with `*`, separated by commas. A leading `!` drops.",
     add_metric_patterns, &Options::metrics},
    {"identifier-labels", "A,B", "", "Labels, such as `user`, to put into collectd's identifiers.",
     add_identifier_labels, &Options::identifier_labels},
    {"bpf", "auto|trace|poll|off", "`auto`", "`auto`: hooks and iterators, with syscalls sampled when counting them all would pass `--overhead-percent`. `trace`: every syscall, at any cost. `poll`: iterators alone. `off`: files alone.",
     [](Options& o, Text text) {
       o.bpf = choose<BpfMode>(text, {{"auto", BpfMode::Auto}, {"trace", BpfMode::Trace}, {"poll", BpfMode::Poll}, {"off", BpfMode::Off}});
     }},
    {"overhead-percent", "X", "1", "How much of any one CPU's time the syscall hooks may take with `--bpf auto`.",
     [](Options& o, Text text) { o.overhead_percent = number_between(text, 0.1, 100); }},
    {"runqueue-histogram", "", "off", "Attach the scheduler hooks, for wait percentiles. It turns `--bpf auto` into `trace`.",
     [](Options& o, Text text) { o.runqueue_histogram = yes_or_no(text); }},
    {"requests", "on|off", "on", "Count the requests and accept queues of TCP servers.",
     [](Options& o, Text text) { o.requests = yes_or_no(text); }},
    {"sends-per-request", "X", "2.06", "Divisor of `request_rate_estimate`.",
     threshold(&Rules::sends_per_request, 0.001, 1e6)},
    {"host-root", "DIR", "`/`", "Read `proc`, `sys`, `dev`, `etc`, `run` and `var` below DIR.",
     [](Options& o, Text text) { o.host_root = path(text); }},
    {"job-map-dir", "DIR", "", "Take allocations from DIR, which has a file for each GPU index with one job id on each line.",
     [](Options& o, Text text) { o.job_map_dir = path(text); }},
    {"state-dir", "DIR", "`/var/lib/gputally`, if it exists", "Keep idle times, totals and receipts in DIR.",
     [](Options& o, Text text) { o.state_dir = path(text); }},
    {"keep-days", "N", "90", "How many days receipts are kept.",
     [](Options& o, Text text) { o.keep_days = static_cast<int>(std::ceil(number_between(text, 1, 10000))); }},
    {"frameworks", "FILE", "", "More clues for the `framework` label.",
     [](Options& o, Text text) { o.frameworks_path = path(text); }},
    {"release-file", "PATH", "`/run/gputally.release`", "While this file exists, below the host root, the NVIDIA driver is let go.",
     [](Options& o, Text text) { o.release_file = path(text); }},
    {"replay", "FILE", "", "Report what `gputally record` wrote to FILE, and not this host.",
     [](Options& o, Text text) { o.replay = path(text); }},
    {"onset-seconds", "S", "5", "How long a GPU ioctl keeps `workload` at `gpu-onset`.",
     threshold(&Rules::onset_seconds, 0, 86400)},
    {"active-percent", "X", "1", "The least utilization that is `active`.",
     threshold(&Rules::active_percent, 0, 100)},
    {"pressure-percent", "X", "10", "The `cpu_pressure_avg10` above which an owner is `cpu_pressured`.",
     threshold(&Rules::pressure_percent, 0, 100)},
    {"throttled-fraction", "X", "0.2", "The `cpu_throttled_fraction` above which it is.",
     threshold(&Rules::throttled_fraction, 0, 10000)},
    {"starved-percent", "X", "50", "The utilization below which an owner can be `cpu_starved`, and has a cause.",
     threshold(&Rules::starved_percent, 0, 100)},
    {"starved-runqueue", "X", "0.5", "The `runqueue_s` above which it is.",
     threshold(&Rules::starved_runqueue, 0, 10000)},
    {"whole-core", "X", "0.8", "The CPU use from which a thread or worker takes a whole core, for `limited_by`.",
     threshold(&Rules::whole_core, 0.01, 1)},
    {"asleep-cores", "X", "0.2", "The CPU use below which a process sleeps, for `limited_by`.",
     threshold(&Rules::asleep_cores, 0, 1)},
    {"contention-share", "X", "0.3", "The share of their runnable time for which threads must wait to be `cpu_contention`.",
     threshold(&Rules::contention_share, 0, 1)},
    {"storage-share", "X", "0.5", "The share of the time for which a thread must wait for I/O to be `storage`.",
     threshold(&Rules::storage_share, 0.01, 1)},
    {"major-faults", "X", "20", "The major faults per second above which the cause can be `memory`.",
     threshold(&Rules::major_faults, 0, 1e9)},
    {"spinning-seconds", "S", "300", "How long a GPU must look full and do nothing to be `spinning`.",
     threshold(&Rules::spinning_seconds, 1, 86400)},
  };
  // clang-format on
  return kTable;
}

}  // namespace gputally
