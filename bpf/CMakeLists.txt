include(${PROJECT_SOURCE_DIR}/cmake/Libbpf.cmake)
find_program(GPUTALLY_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14
             DOC "Compiles the eBPF programs" REQUIRED)
find_program(GPUTALLY_LLVM_STRIP
             NAMES llvm-strip llvm-strip-19 llvm-strip-18 llvm-strip-17 llvm-strip-16 llvm-strip-15
                   llvm-strip-14
             DOC "Removes the eBPF object's DWARF, if it is there")

# One object serves every kernel and both architectures. It needs no BTF of the build host.
set(object ${CMAKE_CURRENT_BINARY_DIR}/gputally.bpf.o)
set(includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${LIBBPF_INCLUDE_DIRS})
list(FILTER includes EXCLUDE REGEX "/c\\+\\+|/gcc|/clang")
list(TRANSFORM includes PREPEND -idirafter)
if(GPUTALLY_LLVM_STRIP)
  set(strip COMMAND ${GPUTALLY_LLVM_STRIP} -g ${object})
endif()
add_custom_command(
  OUTPUT ${object}
  COMMAND ${GPUTALLY_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall $<$<BOOL:${GPUTALLY_WERROR}>:-Werror>
          ${includes} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -MD -MF ${object}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/programs/gputally.bpf.c -o ${object}
  ${strip}
  DEPFILE ${object}.d
  COMMAND_EXPAND_LISTS VERBATIM)

gputally_library(gputally_bpf bpf
  SOURCES bpf_source.cpp cgroup_sets.cpp file_tracker.cpp programs.cpp record_reader.cpp ring.cpp
          syscall_table.cpp tracer.cpp
  USES gputally_linux PkgConfig::LIBBPF)
gputally_embed(gputally_bpf bpf_object ${object})
