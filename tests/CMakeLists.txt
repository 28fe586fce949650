# The tests' own code is quicker to run than to optimize.
function(gputally_test_target target)
  gputally_warnings(${target})
  target_compile_options(${target} PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-O0>)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

gputally_find_headers(Catch2 catch2)
function(gputally_catch_tests target)
  add_executable(${target} ${ARGN})
  if(TARGET Catch2::Catch2WithMain AND Catch2_VERSION_MAJOR GREATER 2)
    target_link_libraries(${target} PRIVATE Catch2::Catch2WithMain)
  else()
    target_sources(${target} PRIVATE unit/main.cpp)
    set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_link_libraries(${target} PRIVATE Catch2::Catch2)
  endif()
  target_compile_definitions(${target} PRIVATE GPUTALLY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gputally_test_target(${target})
endfunction()

gputally_catch_tests(unit_tests
  unit/account_test.cpp unit/causes_test.cpp
  unit/encoders_test.cpp unit/engine_test.cpp unit/frameworks_test.cpp unit/gpu_queue_test.cpp
  unit/gpu_test.cpp unit/idle_property_test.cpp unit/json_limits_test.cpp unit/ledger_gpu_test.cpp
  unit/ledger_property_test.cpp unit/ledger_usage_test.cpp unit/options_test.cpp
  unit/tenants_test.cpp unit/windows_test.cpp)
target_link_libraries(unit_tests PRIVATE
  gputally_cli gputally_collectd gputally_netdata gputally_nvml gputally_nvml_child gputally_windows)
# Hours of simulated time take seconds only if the driver's model is optimized.
set_source_files_properties(unit/idle_property_test.cpp PROPERTIES COMPILE_OPTIONS -O1)

include(standins/standins.cmake)

if(WIN32)
  # The Linux build's `windows` suite runs all of these under Wine.
  target_compile_options(unit_tests PRIVATE $<$<BOOL:${MINGW}>:-Wa,-mbig-obj>)
  if(GPUTALLY_Catch2_PARENT AND NOT EXISTS ${GPUTALLY_Catch2_PARENT}/catch2/catch.hpp)
    message(STATUS "No unit tests for Windows: the host's Catch2 3 is a library for Linux")
    set_target_properties(unit_tests PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  return()
endif()

target_sources(unit_tests PRIVATE
  unit/allocations_test.cpp unit/cgroup_path_test.cpp unit/fdinfo_test.cpp
  unit/linux_readers_test.cpp unit/privileges_test.cpp unit/proc_test.cpp unit/remedies_test.cpp
  unit/syscall_budget_test.cpp)
target_link_libraries(unit_tests PRIVATE gputally_bpf gputally_linux)
add_test(NAME unit COMMAND unit_tests)
add_test(NAME samples COMMAND sh -c [=[test -d ../shared/samples || exit 77; exec "$0" "[samples]"]=]
                              $<TARGET_FILE:unit_tests>
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(samples PROPERTIES SKIP_RETURN_CODE 77)

# The tests that have threads, alone, so that a build under ThreadSanitizer is short.
gputally_catch_tests(thread_tests EXCLUDE_FROM_ALL unit/engine_test.cpp)
target_link_libraries(thread_tests PRIVATE gputally_engine)
set_target_properties(thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Without libFuzzer these are never built, and give the lint their flags.
add_custom_target(fuzzers)
foreach(name agent_files allocations config fdinfo gpu_metrics kernel_files names nvml_replies
             owners recording state)
  if(GPUTALLY_FUZZ)
    add_executable(fuzz_${name} fuzz/${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE
    gputally_cli gputally_collectd gputally_linux gputally_netdata gputally_nvml gputally_windows)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

add_executable(workload standins/workload.cpp)
target_link_libraries(workload PRIVATE Threads::Threads)
gputally_test_target(workload)

add_executable(nuisance standins/nuisance.cpp)
gputally_test_target(nuisance)

add_executable(crowd bench/crowd.cpp)
target_link_libraries(crowd PRIVATE Threads::Threads)
gputally_test_target(crowd)

# The system's own Python, which has the system's pytest.
find_program(GPUTALLY_PYTHON python3 HINTS /usr/bin REQUIRED)
function(gputally_pytest suite)
  add_test(NAME ${suite} COMMAND ${GPUTALLY_PYTHON} -B -m pytest --build=${PROJECT_BINARY_DIR} ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES RUN_SERIAL ON TIMEOUT 2400)
endfunction()
foreach(suite live gpu agents)
  gputally_pytest(${suite} ${suite} -m "not long and not alone")
endforeach()
gputally_pytest(long live gpu agents -m long)
gputally_pytest(alone gpu -m alone)
foreach(suite package windows guest)
  gputally_pytest(${suite} ${suite})
endforeach()
