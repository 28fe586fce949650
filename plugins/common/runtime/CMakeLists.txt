if(WIN32)
  set(platform_files platform_windows.cpp sources_windows.cpp)
else()
  set(platform_files platform_linux.cpp privileges_linux.cpp sources_linux.cpp)
endif()
gputally_library(gputally_runtime plugins/common/runtime
  SOURCES collector.cpp input.cpp program.cpp ${platform_files}
  USES gputally_options gputally_recording)
target_link_libraries(gputally_runtime PRIVATE ${system_sources} gputally_nvml)
