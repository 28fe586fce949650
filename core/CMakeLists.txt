if(WIN32)
  set(nvml_loader library_windows.cpp)
else()
  set(nvml_loader library_posix.cpp)
  set(files directory.cpp)
endif()

gputally_library(gputally_support core/support
  SOURCES ${files} text.cpp worker.cpp
  USES Threads::Threads)

gputally_library(gputally_model core/model
  SOURCES charts.cpp kinds.cpp report.cpp
  USES gputally_support)

gputally_library(gputally_ledger core/ledger
  SOURCES client_use.cpp counter_deltas.cpp device_ledger.cpp holding.cpp ledger.cpp
          owner_ledger.cpp process_ledger.cpp row_fields.cpp syscall_fields.cpp usage.cpp
  USES gputally_model)
# A driver or a recording can give any number, and sums of absurd ones must not be undefined.
target_compile_options(gputally_ledger PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-fwrapv>)

gputally_library(gputally_engine core/engine SOURCES engine.cpp USES gputally_ledger)

gputally_library(gputally_recording core/recording
  SOURCES format.cpp player.cpp recorder.cpp
  USES gputally_engine nlohmann_json::nlohmann_json)

gputally_library(gputally_identity core/identity
  SOURCES cgroup_path.cpp frameworks.cpp owner.cpp runtime_files.cpp
  USES gputally_model nlohmann_json::nlohmann_json)
gputally_embed(gputally_identity frameworks_table ${CMAKE_CURRENT_SOURCE_DIR}/identity/frameworks.txt)

gputally_library(gputally_nvml core/gpu/nvml
  SOURCES ${nvml_loader} device_reader.cpp nvml_source.cpp process_list.cpp session.cpp
          use_sampler.cpp
  USES gputally_model ${CMAKE_DL_LIBS})

if(WIN32)
  return()
endif()

gputally_library(gputally_linux core/linux
  SOURCES capabilities.cpp cgroup_files.cpp cgroup_mounts.cpp cgroup_source.cpp
          detail_reader.cpp devices_source.cpp drm_clients.cpp drm_files.cpp
          drm_source.cpp fdinfo.cpp gpu_finder.cpp gpu_nodes.cpp holders_source.cpp host.cpp
          identity_source.cpp listener_table.cpp membership.cpp name_cache.cpp name_files.cpp
          net_source.cpp pci_names.cpp proc_files.cpp proc_source.cpp thread_totals.cpp
  USES gputally_identity)
