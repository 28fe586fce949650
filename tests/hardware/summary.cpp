#include "summary.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <sstream>

#include "clocks.hpp"
#include "results.hpp"

namespace gputally::hardware {
namespace {

using Line = nlohmann::json;
using Numbers = std::vector<double>;
using Table = std::vector<std::vector<std::string>>;

/// A line that was cut short when its writer was ended is left out.
std::vector<Line> read_lines(const char* path) {
  std::vector<Line> lines;
  std::ifstream file(path);
  for (std::string text; std::getline(file, text);) {
    if (Line line = Line::parse(text, nullptr, false); line.is_object()) {
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

std::string figure(std::optional<double> value) {
  if (!value) return "-";
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f", *value);
  return text.data();
}

std::optional<double> mean(const Numbers& numbers) {
  if (numbers.empty()) return std::nullopt;
  double sum = 0;
  for (const double number : numbers) sum += number;
  return sum / static_cast<double>(numbers.size());
}

std::optional<double> quantile(Numbers numbers, double share) {
  if (numbers.empty()) return std::nullopt;
  std::ranges::sort(numbers);
  return numbers[static_cast<std::size_t>(share * static_cast<double>(numbers.size() - 1))];
}

std::string to_text(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i]).append(widths[i] + 2 - row[i].size(), ' ');
    }
    text.append(row.back()) += '\n';
  }
  return text;
}

/// The `sm` column of `nvidia-smi pmon`, by PID. Its other columns differ between releases, and a
/// dash stands for a process that the driver did not name.
std::map<std::string, Numbers> read_pmon() {
  std::map<std::string, Numbers> by_pid;
  std::ifstream file(kPmonFile);
  std::vector<std::string> titles;
  for (std::string line; std::getline(file, line);) {
    const bool is_heading = line.starts_with('#');
    std::istringstream stream(line.substr(is_heading ? 1 : 0));
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (is_heading && titles.empty()) titles = words;
    const auto column = [&](const char* title) {
      return static_cast<std::size_t>(std::ranges::find(titles, title) - titles.begin());
    };
    const std::size_t last = std::max(column("pid"), column("sm"));
    if (is_heading || last >= std::min(titles.size(), words.size())) continue;
    by_pid[words[column("pid")]].push_back(std::strtod(words[column("sm")].c_str(), nullptr));
  }
  return by_pid;
}

/// What gputally said of one job.
struct Reported {
  Numbers percents;
  Numbers idle_seconds;
  std::map<std::string, int> activities;

  [[nodiscard]] int count(const char* activity) const {
    return activities.contains(activity) ? activities.at(activity) : 0;
  }
};

class Run {
 public:
  Run() {
    if (truth_.empty() || !truth_.front().contains("gpu")) {
      throw std::runtime_error(std::string("no run has left a ") + kTruthFile + " here");
    }
    host_ = truth_.front();
    truth_.erase(truth_.begin());
    interval_ = host_.at("interval_us");
  }

  [[nodiscard]] std::string heading() const {
    return first_answer("nvmlDeviceGetName") + ", driver " +
           first_answer("nvmlSystemGetDriverVersion") + ", Linux " + host_.value("kernel", "?") +
           "\nThe driver's clock " + driver_clock() + ".\n";
  }

  [[nodiscard]] std::string loads() const {
    Table table{{"LOAD", "JOB", "TRUE%", "DRIVER%", "PMON%", "GPUTALLY%", "DEVICE%", "ACTIVE",
                 "IDLE", "UNKNOWN", "PAUSE_S", "IDLE_S", "VERDICT"}};
    std::string notes;
    for (const Line& load : truth_) {
      const std::string name = load.at("load");
      for (const char* outcome : {"failed", "skipped"}) {
        if (load.contains(outcome))
          notes += name + " " + outcome + ": " + load.value(outcome, "") + "\n";
      }
      if (load.contains("jobs") && (name == "hang" || name == "matrix"))
        notes += spinning_note(load);
      for (const Line& job : load.value("jobs", Line::array())) {
        table.push_back(job_row(load, job));
        const double bytes = job.value("bytes_copied", 0.0);
        if (bytes == 0) continue;
        const double megabytes_a_second = bytes / job.at("elapsed_us").get<double>();
        const auto seen = mean(device_figures(load, "pcie_bytes_s"));
        notes += name + " moved " + figure(megabytes_a_second) + " MB/s, and gputally saw " +
                 (seen ? figure(*seen / 1e6) : "no figure") + "\n";
      }
    }
    return to_text(table) + notes + source_faults();
  }

  [[nodiscard]] std::string calls() const {
    std::map<std::string, std::vector<const Line*>> by_call;
    for (const Line& line : answers_) by_call[line.at("call")].push_back(&line);
    Table table{{"CALL", "CODES", "AT_REST_MS", "IN_CHURN_MS", "LONGEST_MS"}};
    for (const auto& [call, lines] : by_call) {
      std::set<int> codes;
      std::map<std::string, Numbers> by_load;
      double longest = 0;
      for (const Line* line : lines) {
        codes.insert(line->at("code").get<int>());
        const double milliseconds = line->at("took_us").get<double>() / kMillisecond;
        by_load[load_at(line->at("unix_us"))].push_back(milliseconds);
        longest = std::max(longest, milliseconds);
      }
      std::string listed;
      for (const int code : codes) listed += (listed.empty() ? "" : ",") + std::to_string(code);
      table.push_back({call, listed, figure(quantile(by_load["rest"], 0.5)),
                       figure(quantile(by_load["churn"], 0.5)), figure(longest)});
    }
    return to_text(table);
  }

 private:
  [[nodiscard]] std::string first_answer(const char* call) const {
    for (const Line& line : answers_) {
      if (line.at("call") == call) return line.value("answer", "?");
    }
    return "?";
  }

  /// Compares the newest time in the last answer that has any with the host's two clocks.
  [[nodiscard]] std::string driver_clock() const {
    const char* finding = "is unknown, since no answer had a time";
    for (const Line& line : answers_) {
      if (!line.contains("cursor") || !line.contains("answer")) continue;
      Micros newest = 0;
      for (const Line& entry : line.at("answer")) newest = std::max<Micros>(newest, entry.at(0));
      if (newest == 0) continue;
      const auto is_near = [&](const char* clock) {
        return std::abs(line.at(clock).get<Micros>() - newest) < 60 * kSecond;
      };
      finding = is_near("unix_us")   ? "is Unix time"
                : is_near("boot_us") ? "counts from boot"
                                     : "is neither Unix time nor time since boot";
    }
    return finding;
  }

  [[nodiscard]] std::string load_at(Micros time) const {
    for (const Line& load : truth_) {
      if (time >= load.value("from_us", Micros{0}) && time <= load.value("until_us", Micros{0})) {
        return load.at("load");
      }
    }
    return "";
  }

  /// A report counts for a load once neither it nor the read before it can reach back beyond it.
  [[nodiscard]] bool is_settled(const Line& load, Micros time) const {
    return time >= load.at("from_us").get<Micros>() + 2 * interval_ && time <= load.at("until_us");
  }

  [[nodiscard]] std::vector<const Line*> rows_in(const Line& load, const char* kind) const {
    std::vector<const Line*> found;
    for (const Line& row : rows_) {
      if (row.value("kind", "") == kind && row.value("gpu", "") == host_.at("gpu") &&
          is_settled(load, row.value("unix_ms", Micros{0}) * kMillisecond)) {
        found.push_back(&row);
      }
    }
    return found;
  }

  /// The `hang` load should end as `spinning`, and `matrix` should never be.
  [[nodiscard]] std::string spinning_note(const Line& load) const {
    int judged = 0;
    int spinning = 0;
    for (const Line* row : rows_in(load, "owner_gpu")) {
      judged += row->contains("spinning_seconds") ? 1 : 0;
      spinning += row->value("spinning_seconds", 0.0) > 0 ? 1 : 0;
    }
    return load.value("load", "") + " was spinning in " + std::to_string(spinning) + " of the " +
           std::to_string(judged) + " reports that could tell\n";
  }

  [[nodiscard]] Numbers device_figures(const Line& load, const char* field) const {
    Numbers numbers;
    for (const Line* row : rows_in(load, "device")) {
      if (row->contains(field)) numbers.push_back(row->at(field));
    }
    return numbers;
  }

  [[nodiscard]] Reported reported(const Line& load, const Line& pid) const {
    Reported said;
    for (const Line* row : rows_in(load, "process_gpu")) {
      if (row->value("pid", Line()) != pid) continue;
      ++said.activities[row->value("activity", "unknown")];
      if (row->contains("utilization_percent"))
        said.percents.push_back(row->at("utilization_percent"));
      if (row->contains("idle_seconds")) said.idle_seconds.push_back(row->at("idle_seconds"));
    }
    return said;
  }

  /// The mean of the driver's own records for a process, from the newer call if that answers. A
  /// window in which it is not named counts as 0.
  [[nodiscard]] std::optional<double> driver_percent(const Line& load, const Line& pid) const {
    constexpr int kNotFound = 6;
    for (const char* call :
         {"nvmlDeviceGetProcessesUtilizationInfo", "nvmlDeviceGetProcessUtilization"}) {
      Numbers percents;
      for (const Line& line : answers_) {
        if (!is_settled(load, line.at("unix_us")) || line.value("call", "") != call ||
            line.at("cursor") != "moving" ||
            (line.at("code") != 0 && line.at("code") != kNotFound)) {
          continue;
        }
        percents.push_back(0);
        for (const Line& record : line.value("answer", Line::array())) {
          if (record.at(1) == pid) percents.back() = record.at(2);
        }
      }
      if (!percents.empty()) return mean(percents);
    }
    return std::nullopt;
  }

  /// A job that works may be idle for its longest pause, and for as long as a report may lag.
  [[nodiscard]] std::string verdict(const Line& job, const Reported& said) const {
    if (said.activities.empty()) return "unseen";
    if (said.count("active") + said.count("idle") == 0) return "unsure";
    if (job.at("works") == false) return said.count("active") > 0 ? "WRONG" : "right";
    const Micros pause = job.at("longest_pause_us");
    const double allowed = static_cast<double>(pause + interval_) / kSecond + 0.5;
    const bool works_in_every_report = pause < interval_ / 2;
    const bool too_idle = quantile(said.idle_seconds, 1) > allowed ||
                          (works_in_every_report && said.count("idle") > 0);
    return too_idle ? "WRONG" : "right";
  }

  [[nodiscard]] std::vector<std::string> job_row(const Line& load, const Line& job) const {
    const Reported said = reported(load, job.at("pid"));
    const auto pmon = pmon_.find(job.at("pid").dump());
    return {load.at("load"),
            job.at("job"),
            figure(100 * job.at("on_engine_us").get<double>() / job.at("elapsed_us").get<double>()),
            figure(driver_percent(load, job.at("pid"))),
            figure(pmon != pmon_.end() ? mean(pmon->second) : std::nullopt),
            figure(mean(said.percents)),
            figure(mean(device_figures(load, "utilization_percent"))),
            std::to_string(said.count("active")),
            std::to_string(said.count("idle")),
            std::to_string(said.count("unknown")),
            figure(job.at("longest_pause_us").get<double>() / kSecond),
            figure(quantile(said.idle_seconds, 1)),
            verdict(job, said)};
  }

  [[nodiscard]] std::string source_faults() const {
    std::set<std::string> faults;
    for (const Line& row : rows_) {
      if (row.value("kind", "") != "source" || row.value("source", "") != "nvml") continue;
      if (row.value("status", "") == "ok" && !row.contains("reason")) continue;
      faults.insert("gputally's nvml source was " + row.value("status", "") + ": " +
                    row.value("reason", "") + "\n");
    }
    std::string text;
    for (const std::string& fault : faults) text += fault;
    return text;
  }

  std::vector<Line> truth_ = read_lines(kTruthFile);
  std::vector<Line> answers_ = read_lines(kAnswersFile);
  std::vector<Line> rows_ = read_lines(kRowsFile);
  std::map<std::string, Numbers> pmon_ = read_pmon();
  Line host_;
  Micros interval_ = 0;
};

}  // namespace

std::string summarize() {
  const Run run;
  return run.heading() + '\n' + run.loads() + '\n' + run.calls();
}

}  // namespace gputally::hardware
