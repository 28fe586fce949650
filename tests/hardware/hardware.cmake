# The program of the hardware kit, which make_kit packs. It needs no library but the C library.
set(sources child.cpp conductor.cpp gpu_work.cpp main.cpp mps_daemon.cpp nvml_probe.cpp summary.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_executable(hardware_kit ${sources})
gputally_embed(hardware_kit kernels_ptx ${CMAKE_CURRENT_LIST_DIR}/kernels.ptx)
target_include_directories(hardware_kit PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hardware_kit PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_options(hardware_kit PRIVATE -static-libstdc++ -static-libgcc)
gputally_test_target(hardware_kit)
