if(WIN32)
  set(platform_files platform_windows.cpp sampler_windows.cpp)
  set(system gputally_windows gputally_nvml_child)
else()
  set(platform_files platform_linux.cpp privileges_linux.cpp sampler_linux.cpp
                     watch_check_linux.cpp)
  set(system gputally_bpf gputally_linux)
endif()
gputally_library(gputally_runtime plugins/common/runtime
  SOURCES collector.cpp input.cpp persistence.cpp program.cpp ${platform_files}
  USES gputally_options gputally_recording gputally_store)
target_link_libraries(gputally_runtime PRIVATE ${system})
