#include "core/gpu/nvml/child/process_list_reader.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

namespace gputally::nvml {
namespace {

constexpr std::size_t kWidestEntry = 32;
constexpr unsigned kHeadroom = 32;
constexpr unsigned kMostProcesses = 1U << 16U;
constexpr int kListAttempts = 4;
constexpr unsigned kMostPid = 1U << 22U;
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50U;
/// Fills the buffer before the call, so that the bytes that the driver wrote can be told.
constexpr unsigned char kUnwritten = 0xA5;

using Bytes = std::vector<unsigned char>;

ProcessInfo entry_at(const Bytes& buffer, std::size_t offset) {
  ProcessInfo entry{};
  std::memcpy(&entry, &buffer.at(offset), sizeof entry);
  return entry;
}

bool is_possible(const ProcessInfo& entry) {
  return entry.pid > 0 && entry.pid <= kMostPid &&
         (entry.used_memory < kMostBytes || entry.used_memory == kNotAvailable);
}

/// Drivers have written entries of three sizes, sometimes under one symbol, so the size is told
/// from what was written: the one that gives the most possible entries, and ends where that does.
std::size_t find_stride(const Bytes& buffer, unsigned count, std::size_t documented) {
  const auto written = static_cast<std::size_t>(
      buffer.rend() - std::find_if(buffer.rbegin(), buffer.rend(),
                                   [](unsigned char byte) { return byte != kUnwritten; }));
  const auto merit = [&](std::size_t stride) {
    unsigned possible = 0;
    for (unsigned i = 0; i < count; ++i)
      possible += is_possible(entry_at(buffer, i * stride)) ? 1U : 0U;
    const bool ends_there = written <= count * stride && written + stride > count * stride;
    return std::tuple(possible, ends_there, stride == documented);
  };
  constexpr std::array<std::size_t, 3> kStrides{16, 24, kWidestEntry};
  return *std::ranges::max_element(kStrides, {}, merit);
}

enum class ListKind : std::uint8_t { Compute, Graphics, Mps };

/// Adds one of the driver's lists.
Code add_list(GpuCalls& gpu, const std::string& function, ListKind kind, ProcessList& list) {
  for (const char* suffix : {"_v2", "_v3", ""}) {
    const std::string name = function + suffix;
    Bytes buffer;
    unsigned count = 0;
    Code code = Code::InsufficientSize;
    // The list may grow between learning its size and reading it.
    for (int attempt = 0; attempt < kListAttempts && code == Code::InsufficientSize; ++attempt) {
      count = std::min(count, kMostProcesses) + kHeadroom;
      buffer.assign(count * kWidestEntry, kUnwritten);
      code = gpu.call({name.c_str()}, &count, static_cast<void*>(buffer.data()));
    }
    if (code == Code::FunctionNotFound) continue;
    if (code != Code::Success) return code;
    if (count * kWidestEntry > buffer.size()) return Code::Unknown;
    const std::size_t stride = find_stride(buffer, count, *suffix == '\0' ? 16 : 24);
    for (unsigned i = 0; i < count; ++i) {
      const ProcessInfo entry = entry_at(buffer, i * stride);
      if (!is_possible(entry)) {
        ++list.rejected;
        continue;
      }
      // A process on two lists is there twice with the same memory.
      ProcessList::Process& process = list.by_pid[entry.pid];
      process.computes = process.computes || kind != ListKind::Graphics;
      process.is_mps_client = process.is_mps_client || kind == ListKind::Mps;
      if (entry.used_memory == kNotAvailable) continue;
      process.bytes =
          std::max(process.bytes.value_or(0), static_cast<std::int64_t>(entry.used_memory));
    }
    return Code::Success;
  }
  return Code::FunctionNotFound;
}

}  // namespace

ProcessList list_processes(GpuCalls& gpu) {
  ProcessList list;
  list.code = add_list(gpu, "nvmlDeviceGetComputeRunningProcesses", ListKind::Compute, list);
  for (const auto& [function, kind] :
       {std::pair("nvmlDeviceGetGraphicsRunningProcesses", ListKind::Graphics),
        std::pair("nvmlDeviceGetMPSComputeRunningProcesses", ListKind::Mps)}) {
    const Code code = add_list(gpu, function, kind, list);
    if (list.code == Code::Success && !is_unsupported(code) && !is_refusal(code)) list.code = code;
  }
  return list;
}

}  // namespace gputally::nvml
