#pragma once

#include <array>
#include <cstdint>

#include "core/support/win32.hpp"

// The structures of the D3DKMT calls that gputally makes. MinGW has no d3dkmthk.h.

namespace gputally::kmt {

struct Open {
  LUID luid;
  UINT handle;
};

struct Query {
  UINT handle;
  UINT type;
  void* answer;
  UINT size;
};

struct SegmentSizes {
  static constexpr UINT kType = 3;
  std::uint64_t dedicated_video;
  std::uint64_t dedicated_system;
  std::uint64_t shared_system;
};

struct Address {
  static constexpr UINT kType = 6;
  UINT bus;
  UINT device;
  UINT function;
};

struct Names {
  static constexpr UINT kType = 8;
  std::array<wchar_t, MAX_PATH> adapter;
  std::array<wchar_t, MAX_PATH> bios;
  std::array<wchar_t, MAX_PATH> dac;
  std::array<wchar_t, MAX_PATH> chip;
};

struct DeviceIds {
  static constexpr UINT kType = 31;
  UINT physical_index;
  UINT vendor;
  UINT device;
  UINT sub_vendor;
  UINT subsystem;
  UINT revision;
  UINT bus_type;
};

}  // namespace gputally::kmt
