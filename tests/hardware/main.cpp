// The hardware kit's program: runs GPU work of known shape, and sets what is reported beside it.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "child.hpp"
#include "conductor.hpp"
#include "results.hpp"
#include "summary.hpp"

namespace gputally::hardware {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsage = R"(usage: run [OPTIONS]

Runs work of known shape on CUDA's first GPU, which CUDA_VISIBLE_DEVICES chooses, and prints what
was true beside what the driver, nvidia-smi and gputally reported. It takes under eight minutes.

  --out DIR         where the results go, which must be new or empty; gputally-results by default
  --only A,B        run these loads alone
  --time-scale X    make each load X times as long, from 0.01 to 100
  --summarize DIR   print the tables of an earlier run, which needs no GPU
)";

/// With the time that the last load and the watchers have to end, this is under eight minutes.
constexpr Micros kTimeLimit = 440 * kSecond;

struct Options {
  fs::path out = "gputally-results";
  std::string only;
  double scale = 1;
  fs::path earlier_run;
  std::vector<std::string> gputally;
  bool wants_help = false;
};

/// The kit's `run` script ends the options with `--` and the words that start gputally.
Options parse(std::span<char*> words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = *word;
    const auto value = [&] {
      if (++word == words.end() || std::string(*word) == "--") {
        throw std::invalid_argument(name + " needs a value");
      }
      return *word;
    };
    if (name == "--") {
      options.gputally.assign(word + 1, words.end());
      break;
    }
    if (name == "--help" || name == "-h") {
      options.wants_help = true;
    } else if (name == "--out") {
      options.out = value();
    } else if (name == "--only") {
      options.only = value();
    } else if (name == "--summarize") {
      options.earlier_run = value();
    } else if (name == "--time-scale") {
      char* end = nullptr;
      options.scale = std::strtod(value(), &end);
      const bool in_range = options.scale >= 0.01 && options.scale <= 100;
      if (*end != '\0' || !in_range) throw std::invalid_argument(name + " is from 0.01 to 100");
    } else {
      throw std::invalid_argument("there is no option " + name + ": see --help");
    }
  }
  if (options.gputally.empty()) options.gputally = {"gputally"};
  return options;
}

std::vector<Load> chosen_loads(const Options& options) {
  std::vector<Load> all = plan(options.scale);
  if (options.only.empty()) return all;
  std::vector<Load> chosen;
  std::istringstream names(options.only);
  for (std::string name; std::getline(names, name, ',');) {
    const auto found = std::ranges::find(all, name, &Load::name);
    if (found == all.end()) {
      std::string message = "there is no load " + name + ", only:";
      for (const Load& load : all) message += " " + load.name;
      throw std::invalid_argument(message);
    }
    chosen.push_back(*found);
  }
  return chosen;
}

int measure(const Options& options) {
  const Micros began = boot_time();
  // Reports that are closer than a few of the driver's ticks would say nothing of it.
  const double seconds = std::clamp(2 * options.scale, 0.35, 2.0);
  const Settings settings{
      .gputally = options.gputally,
      .loads = chosen_loads(options),
      .interval = static_cast<Micros>(seconds * kSecond),
      .time_limit = static_cast<Micros>(std::max(options.scale, 1.0) * kTimeLimit)};
  if (fs::exists(options.out) && !fs::is_empty(options.out)) {
    throw std::invalid_argument(options.out.string() + " is not empty: name another with --out");
  }
  catch_interruptions();
  std::string pci_address;
  try {
    pci_address = find_gpu();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("no NVIDIA GPU can be used here: ") + error.what());
  }
  fs::create_directories(options.out);
  fs::current_path(options.out);
  const bool complete = conduct(settings, pci_address, began);
  const std::string summary = summarize();
  std::ofstream(kSummaryFile) << summary;
  std::printf("\n%s\nThe results are in %s\n", summary.c_str(), fs::current_path().c_str());
  return complete ? 0 : 1;
}

int run(std::span<char*> words) {
  const Options options = parse(words);
  if (options.wants_help) {
    std::fputs(kUsage, stdout);
    return 0;
  }
  if (options.earlier_run.empty()) return measure(options);
  fs::current_path(options.earlier_run);
  std::fputs(summarize().c_str(), stdout);
  return 0;
}

}  // namespace
}  // namespace gputally::hardware

int main(int argc, char** argv) {
  try {
    return gputally::hardware::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hardware kit: %s\n", error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
  }
}
