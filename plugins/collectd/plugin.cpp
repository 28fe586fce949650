// The collectd plugin. collectd's headers define many common words as macros, so they come last
// and stay in this file.

#include <memory>
#include <stdexcept>

#include "core/support/text.hpp"
#include "plugins/collectd/values.hpp"
#include "plugins/common/runtime/collector.hpp"

extern "C" {
#include <collectd/core/daemon/plugin.h>
}

namespace gputally {
namespace {

constexpr const char* kName = "gputally";

/// collectd's configuration and init callbacks take no argument of ours.
struct State {
  std::vector<Setting> settings;
  MetricSelection selection;
  std::vector<std::string> identifier_labels;
  std::unique_ptr<Collector> collector;
};

State& state() {
  static State instance;
  return instance;
}

void log_line(Severity severity, std::string_view line) {
  constexpr std::array kLevels{LOG_INFO, LOG_WARNING, LOG_ERR};
  plugin_log(kLevels.at(static_cast<std::size_t>(severity)), "%s: %.*s", kName,
             static_cast<int>(line.size()), line.data());
}

/// An exception that left a callback would abort the daemon.
template <typename Body>
int guarded(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    log_line(Severity::Error, error.what());
  } catch (...) {
    log_line(Severity::Error, "a library has thrown an exception of its own kind");
  }
  return -1;
}

std::string text_of(const oconfig_value_t& value) {
  if (value.type == OCONFIG_TYPE_STRING) return value.value.string;
  if (value.type == OCONFIG_TYPE_BOOLEAN) return value.value.boolean != 0 ? "on" : "off";
  std::string number;
  append_number(number, value.value.number);
  return number;
}

/// Always succeeds, as a failure here would keep the whole daemon from starting. It checks the
/// options so that `collectd -t` shows a mistake, and `initialize` then fails for gputally alone.
int configure(oconfig_item_t* block) {
  guarded([&] {
    const std::string origin = "<Plugin gputally>";
    for (const auto& item :
         std::span(block->children, static_cast<std::size_t>(block->children_num))) {
      if (item.values_num == 0) state().settings.push_back({item.key, "", origin, true});
      for (const auto& value : std::span(item.values, static_cast<std::size_t>(item.values_num))) {
        state().settings.push_back({item.key, text_of(value), origin});
      }
    }
    resolve_options(Frontend::Collectd, state().settings);
  });
  return 0;
}

template <typename Buffer>
void copy_text(std::string_view text, Buffer& zeroed) {
  text.copy(zeroed, sizeof zeroed - 1);
}

void dispatch(const Report& report) {
  for (const CollectdValue& one :
       to_collectd_values(report, state().selection, state().identifier_labels)) {
    value_t value{};
    if (const auto* total = std::get_if<std::int64_t>(&one.value)) {
      value.derive = *total;
    } else {
      value.gauge = std::get<double>(one.value);
    }
    value_list_t list{.values = &value, .values_len = 1, .time = MS_TO_CDTIME_T(report.unix_ms)};
    copy_text(kName, list.plugin);
    copy_text(one.plugin_instance, list.plugin_instance);
    copy_text(one.type, list.type);
    copy_text(one.type_instance, list.type_instance);
    plugin_dispatch_values(&list);
  }
}

/// Always succeeds: after a failure collectd doubles its wait, up to a day.
int read_values(user_data_t* /*data*/) {
  guarded([] {
    if (const auto report = state().collector->poll()) dispatch(*report);
  });
  return 0;
}

/// Runs after the daemon has forked, so threads that start here survive.
int initialize() {
  return guarded([] {
    if (state().collector) return;
    Options options = resolve_options(Frontend::Collectd, state().settings);
    if (!options.interval) options.interval = CDTIME_T_TO_DOUBLE(plugin_get_interval());
    state().selection = MetricSelection(options.metrics);
    state().identifier_labels = options.identifier_labels;
    state().collector = std::make_unique<Collector>(options, log_line);
    plugin_register_complex_read(nullptr, kName, read_values, DOUBLE_TO_CDTIME_T(*options.interval),
                                 nullptr);
  });
}

int shut_down() {
  return guarded([] { state().collector.reset(); });
}

}  // namespace
}  // namespace gputally

extern "C" __attribute__((visibility("default"))) void module_register() {
  using namespace gputally;
  plugin_register_complex_config(kName, configure);
  plugin_register_init(kName, initialize);
  plugin_register_shutdown(kName, shut_down);
}
