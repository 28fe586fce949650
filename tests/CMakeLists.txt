find_package(Catch2 REQUIRED)
add_executable(unit_tests
  unit/cgroup_path_test.cpp unit/encoders_test.cpp unit/engine_test.cpp unit/fdinfo_test.cpp
  unit/frameworks_test.cpp unit/ledger_gpu_test.cpp unit/ledger_property_test.cpp
  unit/ledger_usage_test.cpp unit/options_test.cpp unit/proc_test.cpp)
if(Catch2_VERSION_MAJOR LESS 3)
  target_sources(unit_tests PRIVATE unit/main.cpp)
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
endif()
target_link_libraries(unit_tests PRIVATE gputally_cli gputally_collectd gputally_netdata gputally_linux)
target_compile_definitions(unit_tests PRIVATE GPUTALLY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests' own code is quicker to run than to optimize.
target_compile_options(unit_tests PRIVATE -O0)
gputally_warnings(unit_tests)
add_test(NAME unit COMMAND unit_tests)

add_executable(workload standins/workload.cpp)
target_link_libraries(workload PRIVATE Threads::Threads)
gputally_warnings(workload)
set_target_properties(unit_tests workload PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The stand-in for NVML, once with today's symbols and once with those of an old driver.
add_library(nvml_standin OBJECT standins/nvml.cpp)
target_link_libraries(nvml_standin PRIVATE gputally_nvml nlohmann_json::nlohmann_json)
target_compile_options(nvml_standin PRIVATE -O0)
gputally_warnings(nvml_standin)
set_target_properties(nvml_standin PROPERTIES CXX_VISIBILITY_PRESET default)
foreach(age current old)
  add_library(nvml_${age} MODULE $<TARGET_OBJECTS:nvml_standin>)
  target_link_options(nvml_${age} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/standins/nvml-${age}.map)
  set_target_properties(nvml_${age} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml-${age})
endforeach()

# Never built: a test compiles it against NVIDIA's header. This gives the lint its flags.
add_library(nvml_layout OBJECT EXCLUDE_FROM_ALL standins/nvml_layout.cpp)
target_link_libraries(nvml_layout PRIVATE gputally_nvml)

# The system's own Python, which has the system's pytest.
find_program(GPUTALLY_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(suite live gpu agents)
  add_test(NAME ${suite}
           COMMAND ${GPUTALLY_PYTHON} -B -m pytest ${suite} --build=${PROJECT_BINARY_DIR}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES RUN_SERIAL ON TIMEOUT 900)
endforeach()
