if(WIN32)
  set(system windows)
else()
  set(system linux)
  set(files directory.cpp trusted_file.cpp)
endif()

gputally_library(gputally_support core/support
  SOURCES ${files} text.cpp worker.cpp
  USES Threads::Threads)

gputally_library(gputally_model core/model
  SOURCES charts.cpp kinds.cpp report.cpp
  USES gputally_support)

gputally_library(gputally_codec core/codec
  SOURCES json_parser.cpp
  USES gputally_model nlohmann_json::nlohmann_json)

gputally_library(gputally_ledger core/ledger
  SOURCES admission.cpp client_use.cpp counter_deltas.cpp device_account.cpp device_ledger.cpp
          engine_sums.cpp evidence.cpp evidence_tracker.cpp holding.cpp holding_account.cpp
          idle_clock.cpp ledger.cpp limit_rule.cpp limit_tracker.cpp owner_groups.cpp
          owner_labels.cpp owner_ledger.cpp owner_rows.cpp owner_state.cpp process_ledger.cpp
          row_fields.cpp sharing.cpp spin_clock.cpp syscall_fields.cpp tenure.cpp usage.cpp
  USES gputally_model)
# A driver or a recording can give any number, and sums of absurd ones must not be undefined.
target_compile_options(gputally_ledger PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-fwrapv>)

gputally_library(gputally_engine core/engine
  SOURCES engine.cpp source_states.cpp
  USES gputally_ledger)

gputally_library(gputally_recording core/recording
  SOURCES format.cpp player.cpp recorder.cpp
  USES gputally_codec gputally_engine)

gputally_library(gputally_store core/store
  SOURCES checkpoint_format.cpp receipt_format.cpp state_folder_${system}.cpp state_reader.cpp
          state_writer.cpp summary.cpp
  USES gputally_codec)

gputally_library(gputally_identity core/identity
  SOURCES cgroup_path.cpp frameworks.cpp owner.cpp runtime_file_parsers.cpp
  USES gputally_codec)
gputally_embed(gputally_identity frameworks_table ${CMAKE_CURRENT_SOURCE_DIR}/identity/frameworks.txt)

gputally_library(gputally_gpu core/gpu
  SOURCES gpu_merger.cpp gpu_nodes.cpp sleep_policy.cpp
  USES gputally_model)

# The child and its parent share a folder's headers and the protocol, and no other code.
gputally_library(gputally_nvml_protocol core/gpu/nvml
  SOURCES protocol.cpp
  USES gputally_codec gputally_gpu)

gputally_library(gputally_nvml_child core/gpu/nvml/child
  SOURCES field_readers.cpp gpm_reader.cpp gpu_calls.cpp gpu_reader.cpp library_${system}.cpp
          platform_${system}.cpp process_list_reader.cpp server.cpp use_calls.cpp use_reader.cpp
  USES gputally_nvml_protocol ${CMAKE_DL_LIBS})

gputally_library(gputally_nvml core/gpu/nvml
  SOURCES child_process_${system}.cpp connection.cpp gpu_queue.cpp known_gpus.cpp nvml_reader.cpp
  USES gputally_nvml_protocol)

if(WIN32)
  return()
endif()

add_executable(gputally-nvml gpu/nvml/child/main.cpp)
target_link_libraries(gputally-nvml PRIVATE gputally_nvml_child)
target_link_options(gputally-nvml PRIVATE LINKER:--gc-sections $<$<CONFIG:Release>:-s>)
set_target_properties(gputally-nvml PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gputally_warnings(gputally-nvml)
gputally_embed(gputally_nvml nvml_child ${CMAKE_CURRENT_BINARY_DIR}/gputally-nvml)
add_dependencies(gputally_nvml gputally-nvml)

gputally_library(gputally_drm core/gpu/drm
  SOURCES device_counters.cpp drm_clients.cpp drm_file_reader.cpp drm_reader.cpp fdinfo_parser.cpp
          gpu_metrics_parser.cpp kfd_topology_reader.cpp
  USES gputally_gpu)

gputally_library(gputally_host core/linux/host
  SOURCES capabilities.cpp cgroup_mounts.cpp host.cpp membership.cpp proc_parsers.cpp
  USES gputally_identity)

gputally_library(gputally_devices core/linux/devices
  SOURCES devices_reader.cpp gpu_finder.cpp pci_ids_parser.cpp
  USES gputally_drm gputally_host)

gputally_library(gputally_tasks core/linux/tasks
  SOURCES kin.cpp proc_reader.cpp process_files.cpp task.cpp thread_totals.cpp
  USES gputally_gpu gputally_host)

gputally_library(gputally_naming core/linux/naming
  SOURCES detail_files.cpp detail_reader.cpp identity_reader.cpp name_cache.cpp name_file_reader.cpp
  USES gputally_tasks)

gputally_library(gputally_allocations core/linux/allocations
  SOURCES allocation_reader.cpp device_ids.cpp gres_parser.cpp job_map_reader.cpp job_record.cpp
          kubelet_parsers.cpp kubelet_reader.cpp owner_cgroups.cpp slurm_hooks.cpp slurm_reader.cpp
  USES gputally_naming)

gputally_library(gputally_cgroup core/linux/cgroup
  SOURCES cgroup_file_cache.cpp cgroup_reader.cpp
  USES gputally_tasks)

gputally_library(gputally_net core/linux/net
  SOURCES listener_reader.cpp net_reader.cpp
  USES gputally_tasks)

gputally_library(gputally_linux core/linux
  SOURCES linux_sampler.cpp snapshot_parts.cpp
  USES gputally_allocations gputally_cgroup gputally_devices gputally_naming gputally_net gputally_nvml)
