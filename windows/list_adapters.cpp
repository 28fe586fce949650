#include <algorithm>
#include <array>

#include "core/support/text.hpp"
#include "windows/adapters.hpp"
#include "windows/kernel_thunks.hpp"

// This needs windows.h before it.
#include <dxgi.h>

namespace gputally {
namespace {

constexpr UINT kMicrosoft = 0x1414;
constexpr UINT kBasicRenderDriver = 0x008C;
constexpr UINT kMostAdapters = 256;

struct Releaser {
  void operator()(IUnknown* object) const { object->Release(); }
};

void set_ids(UINT vendor, UINT device, Adapter& adapter) {
  adapter.vendor_id = vendor;
  adapter.software = adapter.software || (vendor == kMicrosoft && device == kBasicRenderDriver);
}

void set_sizes(const kmt::SegmentSizes& sizes, Adapter& adapter) {
  const auto set = [&](Metric id, std::uint64_t bytes) {
    adapter.sizes.set(id, static_cast<std::int64_t>(bytes));
  };
  set(metric("memory_total_bytes"), sizes.dedicated_video);
  set(metric("memory_reserved_total_bytes"), sizes.dedicated_system);
  set(metric("memory_shared_total_bytes"), sizes.shared_system);
}

std::vector<Adapter> from_dxgi() {
  std::vector<Adapter> adapters;
  void* made = nullptr;
  if (FAILED(::CreateDXGIFactory1(__uuidof(IDXGIFactory1), &made))) return adapters;
  const std::unique_ptr<IDXGIFactory1, Releaser> factory(static_cast<IDXGIFactory1*>(made));
  IDXGIAdapter1* next = nullptr;
  for (UINT i = 0; i < kMostAdapters && SUCCEEDED(factory->EnumAdapters1(i, &next)); ++i) {
    const std::unique_ptr<IDXGIAdapter1, Releaser> listed(next);
    DXGI_ADAPTER_DESC1 about{};
    if (FAILED(listed->GetDesc1(&about))) continue;
    Adapter& adapter = adapters.emplace_back(
        Adapter{.luid = (Luid{static_cast<DWORD>(about.AdapterLuid.HighPart)} << 32U) |
                        about.AdapterLuid.LowPart,
                .name = to_utf8(about.Description),
                .software = (about.Flags & DXGI_ADAPTER_FLAG_SOFTWARE) != 0});
    set_ids(about.VendorId, about.DeviceId, adapter);
    set_sizes({about.DedicatedVideoMemory, about.DedicatedSystemMemory, about.SharedSystemMemory},
              adapter);
  }
  return adapters;
}

/// Adds the PCI address, and whatever DXGI did not give. Says whether the kernel knows the adapter.
bool ask_kernel(Adapter& adapter) {
  // A known DLL, so the search path has no say in where it comes from.
  static auto* const kModule = ::LoadLibraryW(L"gdi32.dll");
  auto* const open = find_function<LONG WINAPI(kmt::Open*)>(kModule, "D3DKMTOpenAdapterFromLuid");
  auto* const query =
      find_function<LONG WINAPI(const kmt::Query*)>(kModule, "D3DKMTQueryAdapterInfo");
  auto* const close = find_function<LONG WINAPI(const UINT*)>(kModule, "D3DKMTCloseAdapter");
  kmt::Open opened{{static_cast<DWORD>(adapter.luid), static_cast<LONG>(adapter.luid >> 32U)}};
  if (open == nullptr || query == nullptr || close == nullptr || open(&opened) < 0) return false;

  const auto ask = [&]<typename Answer>(Answer& answer) {
    const kmt::Query question{opened.handle, Answer::kType, &answer, sizeof answer};
    return query(&question) >= 0;
  };
  // An adapter that is not on PCI answers with all ones or all zeros.
  kmt::Address at{};
  if (ask(at) && at.bus <= 0xFF && at.device <= 0x1F && at.function <= 7 &&
      at.bus + at.device > 0) {
    adapter.pci_address =
        "0000:" + hex(at.bus, 2) + ':' + hex(at.device, 2) + '.' + hex(at.function, 1);
  }
  if (kmt::Names names{}; adapter.name.empty() && ask(names)) {
    names.adapter.back() = L'\0';
    adapter.name = to_utf8(names.adapter.data());
  }
  if (kmt::SegmentSizes sizes{}; adapter.sizes.empty() && ask(sizes)) set_sizes(sizes, adapter);
  if (kmt::DeviceIds ids{}; !adapter.vendor_id && ask(ids))
    set_ids(ids.vendor, ids.device, adapter);
  close(&opened.handle);
  return true;
}

}  // namespace

std::vector<Adapter> list_adapters(const std::set<Luid>& more) {
  std::vector<Adapter> adapters = from_dxgi();
  for (Adapter& adapter : adapters) ask_kernel(adapter);
  for (const Luid luid : more) {
    Adapter adapter{luid};
    if (std::ranges::count(adapters, luid, &Adapter::luid) == 0 && ask_kernel(adapter)) {
      adapters.push_back(std::move(adapter));
    }
  }
  return adapters;
}

}  // namespace gputally
