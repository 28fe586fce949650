#pragma once

// The files in a run's folder. docs/hardware.md describes them.

namespace gputally::hardware {

constexpr const char* kTruthFile = "truth.jsonl";
constexpr const char* kAnswersFile = "nvml.jsonl";
constexpr const char* kRowsFile = "rows.jsonl";
constexpr const char* kRecordingFile = "recording.jsonl";
constexpr const char* kPmonFile = "pmon.txt";
constexpr const char* kLogFile = "log.txt";
constexpr const char* kSummaryFile = "summary.txt";

}  // namespace gputally::hardware
