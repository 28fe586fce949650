# Names, counters and adapters are plain data, and build everywhere.
set(sources adapters.cpp frame_reader.cpp instance_name.cpp running_time.cpp)
if(WIN32)
  list(APPEND sources list_adapters.cpp pdh_query.cpp pdh_reader.cpp process_list.cpp
                      process_reader.cpp windows_sampler.cpp)
  set(system gputally_nvml advapi32 dxgi pdh)
endif()
gputally_library(gputally_windows windows SOURCES ${sources} USES gputally_identity ${system})
