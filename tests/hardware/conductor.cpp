#include "conductor.hpp"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>

#include "child.hpp"
#include "gpu_work.hpp"
#include "mps_daemon.hpp"
#include "nvml_probe.hpp"
#include "results.hpp"

// This process loads neither of the driver's libraries. Its children inherit nothing of a GPU, and
// a call that hangs or crashes costs one child.

namespace gputally::hardware {
namespace {

using Json = nlohmann::ordered_json;

/// Without persistence mode, the first use of a host's GPUs can take half a minute.
constexpr Micros kLongestStart = 60 * kSecond;
constexpr Micros kLongestOverrun = 10 * kSecond;

void serve_job(const Job& job, Micros length, const Channel& parent) {
  ::prctl(PR_SET_NAME, job.name.c_str());
  const Truth truth = run_job(job, length, [&] {
    parent.send("ready");
    if (!parent.receive(boot_time() + kLongestStart))
      throw std::runtime_error("it was not started");
  });
  parent.send(Json{{"job", job.name},
                   {"pid", ::getpid()},
                   {"works", job.work != Work::None},
                   {"elapsed_us", truth.elapsed},
                   {"on_engine_us", truth.on_engine},
                   {"waited_us", truth.waited},
                   {"longest_pause_us", truth.longest_pause},
                   {"bytes_copied", truth.bytes_copied}}
                  .dump());
}

class Conductor {
 public:
  Conductor(const Settings& settings, Micros began)
      : settings_(settings), deadline_(began + settings.time_limit) {}

  bool run(const std::string& pci_address) {
    const Child probe([&](const Channel& parent) {
      ::prctl(PR_SET_NAME, "nvml-probe");
      probe_nvml(pci_address, settings_.interval / 2,
                 [&](const std::string& uuid) { parent.send(uuid); });
    });
    uuid_ = probe.answer(within(kLongestStart));
    utsname host{};
    ::uname(&host);
    record({{"gpu", uuid_}, {"kernel", host.release}, {"interval_us", settings_.interval}});

    const Child gputally([&](const Channel&) { become(gputally_command(), kRowsFile, kLogFile); });
    std::optional<Child> pmon;
    if (is_installed("nvidia-smi")) {
      pmon.emplace([&](const Channel&) {
        become({"nvidia-smi", "pmon", "-i", uuid_, "-s", "um", "-o", "T"}, kPmonFile, kLogFile);
      });
    }
    wait_for_first_report(gputally);

    bool complete = true;
    for (const Load& load : settings_.loads) complete = run_and_record(load) && complete;
    for (const auto& [name, child] : {std::pair("gputally", &gputally), {"NVML's probe", &probe}}) {
      if (!child->ends_by(0)) continue;
      std::printf("%s ended before its time: see %s\n", name, kLogFile);
      complete = false;
    }
    return complete;
  }

 private:
  [[nodiscard]] Micros within(Micros length) const {
    return std::min(deadline_, boot_time() + length);
  }

  void record(const Json& line) { truth_ << line.dump() << '\n' << std::flush; }

  [[nodiscard]] std::vector<std::string> gputally_command() const {
    std::vector<std::string> command = settings_.gputally;
    const double seconds = static_cast<double>(settings_.interval) / kSecond;
    command.insert(command.end(), {"record", kRecordingFile, "--json", "--processes", "all",
                                   "--interval", std::to_string(seconds), "--spinning-seconds",
                                   std::to_string(std::max(4 * seconds, 1.0))});
    return command;
  }

  void wait_for_first_report(const Child& gputally) const {
    const Micros deadline = within(kLongestStart / 2);
    while (!is_interrupted() && boot_time() < deadline && !gputally.ends_by(within(kSecond / 10))) {
      std::error_code error;
      if (std::filesystem::file_size(kRowsFile, error) > 0 && !error) return;
    }
  }

  /// Starts the jobs together once all are ready. The load's line has the time in which all ran.
  void run_jobs(const std::vector<Job>& jobs, Micros length, const MpsDaemon* mps,
                Json& line) const {
    std::list<Child> children;
    for (const Job& job : jobs) {
      children.emplace_back([&](const Channel& parent) {
        if (mps != nullptr) mps->join();
        serve_job(job, length, parent);
      });
    }
    for (const Child& child : children) std::ignore = child.answer(within(kLongestStart / 2));
    const Micros from = unix_time();
    const Micros end = within(length);
    const Micros latest = within(length + kLongestOverrun);
    for (const Child& child : children) child.send("start");
    Json truths = Json::array();
    for (const Child& child : children) truths.push_back(Json::parse(child.answer(latest)));
    if (children.empty()) sleep_until(end);
    line.update({{"from_us", from}, {"until_us", from + length}, {"jobs", truths}});
  }

  void run_load(const Load& load, Json& line) const {
    if (load.manner == Load::Manner::Repeatedly) {
      const Micros from = unix_time();
      for (const Micros end = within(load.length); boot_time() < end;) {
        Json unused = Json::object();
        run_jobs(load.jobs, load.length / 50, nullptr, unused);
      }
      line.update({{"from_us", from}, {"until_us", unix_time()}, {"jobs", Json::array()}});
    } else if (load.manner == Load::Manner::Once) {
      run_jobs(load.jobs, load.length, nullptr, line);
    } else if (is_installed(MpsDaemon::kProgram)) {
      const MpsDaemon mps(uuid_, kLogFile);
      run_jobs(load.jobs, load.length, &mps, line);
    } else {
      line["skipped"] = std::string("this host has no ") + MpsDaemon::kProgram;
    }
  }

  bool run_and_record(const Load& load) {
    Json line{{"load", load.name}};
    try {
      if (is_interrupted()) throw std::runtime_error("the run was interrupted");
      if (boot_time() + load.length > deadline_) throw std::runtime_error("no time was left");
      std::printf("%s, for %.0f s\n", load.name.c_str(),
                  static_cast<double>(load.length) / kSecond);
      std::fflush(stdout);
      run_load(load, line);
    } catch (const std::exception& error) {
      line["failed"] = error.what();
    }
    record(line);
    return !line.contains("failed");
  }

  const Settings& settings_;
  const Micros deadline_;
  std::ofstream truth_{kTruthFile};
  std::string uuid_;
};

}  // namespace

std::string find_gpu() {
  const Child finder([](const Channel& parent) { parent.send(pci_address_of_gpu()); });
  return finder.answer(boot_time() + kLongestStart);
}

bool conduct(const Settings& settings, const std::string& pci_address, Micros began) {
  return Conductor(settings, began).run(pci_address);
}

}  // namespace gputally::hardware
