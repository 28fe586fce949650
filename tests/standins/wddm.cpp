// A stand-in for pdh.dll, dxgi.dll and gdi32.dll: copies of it take those names beside the program.
// It plays the JSON file that WDDM_SCENARIO names. harness/wine.py writes it, and describes its
// keys.

#include <cstring>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>

#include "windows/kernel_thunks.hpp"

// These need windows.h before them.
#include <dxgi.h>
#include <pdh.h>
#include <pdhmsg.h>

using namespace gputally;

namespace {

using Json = nlohmann::json;

constexpr LONG kInvalidParameter = static_cast<LONG>(0xC000000D);

std::list<std::string> counters;
Json collected;  // NOLINT(bugprone-exception-escape)

Json scenario() {
  return Json::parse(std::ifstream(std::getenv("WDDM_SCENARIO")));  // NOLINT(concurrency-mt-unsafe)
}

std::wstring widen(const std::string& text) {
  std::wstring wide(text.size() + 1, L'\0');
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.c_str(), -1, wide.data(),
                                    static_cast<int>(wide.size())));
  return wide;  // With its terminator.
}

PDH_STATUS status_of(const Json& whole, const char* call, const std::string& path) {
  return static_cast<PDH_STATUS>(whole.value(call, Json::object()).value(path, 0U));
}

/// A COM object with room for the methods of DXGI's interfaces, of which only two are filled in.
struct Object {
  using Method = void*;
  Object(std::size_t slot, Method method, Json about) : description(std::move(about)) {
    table = methods.data();
    methods[2] = reinterpret_cast<Method>(+[](Object* self) -> ULONG {
      delete self;
      return 0;
    });
    methods.at(slot) = method;
  }

  Method* table = nullptr;
  std::array<Method, 16> methods{};
  Json description;
};

HRESULT describe(Object* adapter, DXGI_ADAPTER_DESC1* out) {
  const Json& about = adapter->description;
  *out = {};
  const std::wstring name = widen(about["name"]);
  name.copy(out->Description, name.size());
  out->VendorId = about["vendor"];
  out->DeviceId = about["device"];
  out->DedicatedVideoMemory = about["sizes"][0];
  out->DedicatedSystemMemory = about["sizes"][1];
  out->SharedSystemMemory = about["sizes"][2];
  out->AdapterLuid = {about["luid"], 0};
  out->Flags = about.value("flags", 0U);
  return S_OK;
}

HRESULT enumerate(Object* factory, UINT index, Object** out) {
  for (const Json& adapter : factory->description) {
    if (adapter.value("hidden", false) || index-- > 0) continue;
    *out = new Object(10, reinterpret_cast<void*>(describe), adapter);  // GetDesc1
    return S_OK;
  }
  return DXGI_ERROR_NOT_FOUND;
}

}  // namespace

extern "C" {

PDH_STATUS open_query(LPCWSTR /*source*/, DWORD_PTR /*data*/, PDH_HQUERY* query) {
  *query = &counters;
  return ERROR_SUCCESS;
}

PDH_STATUS close_query(PDH_HQUERY /*query*/) {
  return ERROR_SUCCESS;
}

PDH_STATUS add_counter(PDH_HQUERY /*query*/, LPCWSTR path, DWORD_PTR /*data*/,
                       PDH_HCOUNTER* counter) {
  const PDH_STATUS status = status_of(scenario(), "add", to_utf8(path));
  if (status == ERROR_SUCCESS) *counter = &counters.emplace_back(to_utf8(path));
  return status;
}

PDH_STATUS collect(PDH_HQUERY /*query*/) {
  while ((collected = scenario()).value("hang", false)) ::Sleep(50);
  return static_cast<PDH_STATUS>(collected.value("collect", 0U));
}

PDH_STATUS read_array(PDH_HCOUNTER counter, DWORD* size, DWORD* count,
                      PDH_RAW_COUNTER_ITEM_W* out) {
  const std::string& path = *static_cast<std::string*>(counter);
  if (const PDH_STATUS status = status_of(collected, "read", path)) return status;
  const Json items = collected["items"].value(path, Json::array());
  if (items.empty()) return static_cast<PDH_STATUS>(PDH_NO_DATA);
  std::size_t needed = items.size() * sizeof *out;
  for (const Json& item : items) needed += widen(item[0]).size() * sizeof(wchar_t);
  if (*size == 0) {
    *size = static_cast<DWORD>(needed);
    return static_cast<PDH_STATUS>(PDH_MORE_DATA);
  }
  const int grows = collected.value("grows", 0);
  if (*size < needed || grows > 0) {
    collected["grows"] = grows - 1;
    *size = 1;  // After a short buffer, the size means nothing.
    return static_cast<PDH_STATUS>(PDH_MORE_DATA);
  }
  *count = static_cast<DWORD>(items.size());
  auto* names = reinterpret_cast<wchar_t*>(out + items.size());
  for (const Json& item : items) {
    const std::wstring name = widen(item[0]);
    *out++ = {names, {.CStatus = item[2], .FirstValue = item[1]}};
    names += name.copy(names, name.size());
  }
  return ERROR_SUCCESS;
}

HRESULT create_factory(REFIID /*interface*/, Object** out) {
  *out =
      new Object(12, reinterpret_cast<void*>(enumerate), scenario()["adapters"]);  // EnumAdapters1
  return S_OK;
}

LONG open_adapter(kmt::Open* open) {
  const Json adapters = scenario()["adapters"];
  for (open->handle = 0; open->handle < adapters.size(); ++open->handle) {
    if (adapters[open->handle]["luid"] == open->luid.LowPart) return 0;
  }
  return kInvalidParameter;
}

LONG close_adapter(const UINT* /*handle*/) {
  return 0;
}

LONG query_adapter(const kmt::Query* query) {
  const Json about = scenario()["adapters"].at(query->handle);
  const auto answer = [&]<typename Answer>(const Answer& value) -> LONG {
    if (query->size != sizeof value) return kInvalidParameter;
    std::memcpy(query->answer, &value, sizeof value);
    return 0;
  };
  if (query->type == kmt::Address::kType)
    return answer(kmt::Address{about.value("bus", ~0U), 0, 0});
  if (query->type == kmt::DeviceIds::kType)
    return answer(kmt::DeviceIds{0, about["vendor"], about["device"]});
  if (query->type == kmt::SegmentSizes::kType) {
    return answer(kmt::SegmentSizes{about["sizes"][0], about["sizes"][1], about["sizes"][2]});
  }
  kmt::Names names{};
  widen(about["name"]).copy(names.adapter.data(), names.adapter.size());
  return query->type == kmt::Names::kType ? answer(names) : kInvalidParameter;
}
}
