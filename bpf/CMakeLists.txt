include(${PROJECT_SOURCE_DIR}/cmake/Libbpf.cmake)
find_program(GPUTALLY_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14
             DOC "Compiles the eBPF programs" REQUIRED)
find_program(GPUTALLY_BPFTOOL bpftool PATHS /usr/sbin NO_CMAKE_FIND_ROOT_PATH
             DOC "Makes the skeleton of the eBPF object" REQUIRED)

# One object serves every kernel and both architectures. It needs no BTF of the build host.
set(object ${CMAKE_CURRENT_BINARY_DIR}/gputally.bpf.o)
set(includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${LIBBPF_INCLUDE_DIRS})
list(FILTER includes EXCLUDE REGEX "/c\\+\\+|/gcc|/clang")
list(TRANSFORM includes PREPEND -idirafter)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${GPUTALLY_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall $<$<BOOL:${GPUTALLY_WERROR}>:-Werror>
          ${includes} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -MD -MF ${object}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/programs/gputally.bpf.c -o ${object}
  DEPFILE ${object}.d
  COMMAND_EXPAND_LISTS VERBATIM)

# Linking the object leaves out its DWARF.
set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/skeleton/skeleton.h)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/skeleton)
add_custom_command(
  OUTPUT ${skeleton}
  COMMAND ${GPUTALLY_BPFTOOL} gen object ${object}.linked ${object}
  COMMAND ${GPUTALLY_BPFTOOL} gen skeleton ${object}.linked name gputally_bpf > ${skeleton}
  DEPENDS ${object}
  VERBATIM)
add_custom_target(gputally_skeleton DEPENDS ${skeleton})

gputally_library(gputally_bpf bpf
  SOURCES bpf_reader.cpp brief_processes.cpp cgroup_sets.cpp file_tracker.cpp front_marks.cpp kernel_hooks.cpp
          load_swings.cpp programs.cpp record_reader.cpp refusal.cpp request_tracker.cpp ring.cpp
          syscall_budget.cpp syscall_hooks.cpp syscall_table.cpp tracer.cpp
  USES gputally_tasks PkgConfig::LIBBPF)
add_dependencies(gputally_bpf gputally_skeleton)
target_include_directories(gputally_bpf PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(gputally_bpf SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/skeleton)
