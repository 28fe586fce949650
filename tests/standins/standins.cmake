# The stand-ins for GPU drivers' libraries.
add_library(nvml_standin OBJECT standins/nvml.cpp)
target_link_libraries(nvml_standin PRIVATE gputally_nvml nlohmann_json::nlohmann_json)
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
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/standins/nvml-${age}.map)
  set_target_properties(nvml_${age} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml-${age})
endforeach()

# Never built: a test compiles it against NVIDIA's header. This gives the lint its flags.
add_library(nvml_layout OBJECT EXCLUDE_FROM_ALL standins/nvml_layout.cpp)
target_link_libraries(nvml_layout PRIVATE gputally_nvml)
