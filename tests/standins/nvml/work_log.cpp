#include "work_log.hpp"

#include <sstream>

#include "files.hpp"

namespace gputally::standin {
namespace {

constexpr const char* kSuffix = ".work";
constexpr std::array kLoggedFigures{&Load::sm, &Load::memory, &Load::sm_active, &Load::dram,
                                    &Load::pcie_received};

}  // namespace

void log_holding(const std::string& list, unsigned pid, std::optional<std::uint64_t> bytes) {
  append_line(kSuffix,
              list + ' ' + std::to_string(pid) + (bytes ? ' ' + std::to_string(*bytes) : ""));
}

void log_load(const Load& load) {
  std::ostringstream line;
  line << "load " << load.pid << ' ' << load.from << ' ' << load.until;
  for (const Figure figure : kLoggedFigures) line << ' ' << load.*figure;
  append_line(kSuffix, line.str());
}

bool WorkLog::follow() {
  std::string text = read_file(scenario_path() + kSuffix, offset_);
  // A line without its end is still being written.
  text.resize(text.rfind('\n') + 1);
  if (text.empty()) return false;
  offset_ += text.size();
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string subject;
    Load load;
    std::uint64_t bytes = 0;
    words >> subject >> load.pid;
    if (subject == "load") {
      words >> load.from >> load.until;
      for (const Figure figure : kLoggedFigures) words >> load.*figure;
      loads_.push_back(load);
    } else if (words >> bytes) {
      holdings_[{subject, load.pid}] = bytes;
    } else {
      holdings_.erase({subject, load.pid});
    }
  }
  return true;
}

void WorkLog::add_to(Gpu& gpu) const {
  for (const auto& [place, bytes] : holdings_)
    gpu.lists[place.first].push_back({place.second, bytes});
  gpu.model.loads.insert(gpu.model.loads.end(), loads_.begin(), loads_.end());
}

}  // namespace gputally::standin
