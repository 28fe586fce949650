# The stand-ins for GPU drivers' libraries.
if(WIN32)
  set(library_path library_path_windows.cpp)
else()
  set(library_path library_path_posix.cpp)
endif()
set(sources counter_calls.cpp device_calls.cpp files.cpp gate.cpp ${library_path} scenario.cpp
            use_calls.cpp work_log.cpp)
list(TRANSFORM sources PREPEND standins/nvml/)
add_library(nvml_standin OBJECT ${sources})
target_include_directories(nvml_standin PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(nvml_standin PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(nvml_standin PROPERTIES CXX_VISIBILITY_PRESET default)
gputally_test_target(nvml_standin)

if(WIN32)
  add_library(nvml MODULE $<TARGET_OBJECTS:nvml_standin>)
  add_library(wddm MODULE standins/wddm.cpp standins/wddm.def)
  target_link_libraries(wddm PRIVATE gputally_windows nlohmann_json::nlohmann_json)
  foreach(standin nvml wddm)
    set_target_properties(${standin} PROPERTIES PREFIX "")
    gputally_test_target(${standin})
  endforeach()
  return()
endif()

# The stand-in for NVML, once with today's symbols and once with those of an old driver.
foreach(age current old)
  add_library(nvml_${age} MODULE $<TARGET_OBJECTS:nvml_standin>)
  target_link_options(nvml_${age} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/standins/nvml/${age}.map)
  target_link_libraries(nvml_${age} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(nvml_${age} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml-${age})
endforeach()

# The stand-in for libcuda shares NVML's scenario, and so its code.
add_library(cuda_standin MODULE standins/cuda/cuda.cpp $<TARGET_OBJECTS:nvml_standin>)
target_include_directories(cuda_standin PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda_standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cuda_standin PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/standins/cuda/exports.map)
gputally_test_target(cuda_standin)
set_target_properties(cuda_standin PROPERTIES
  CXX_VISIBILITY_PRESET default OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/cuda)

include(hardware/hardware.cmake)

# Never built: a test compiles it against NVIDIA's header. This gives the lint its flags.
add_library(nvml_layout OBJECT EXCLUDE_FROM_ALL standins/nvml_layout.cpp)
target_include_directories(nvml_layout PRIVATE ${PROJECT_SOURCE_DIR})
