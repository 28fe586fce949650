# The toolchain that make_toolchain made, for the packages. GPUTALLY_MACHINE is x86_64 or aarch64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GPUTALLY_MACHINE)
if(NOT GPUTALLY_MACHINE)
  set(GPUTALLY_MACHINE ${CMAKE_HOST_SYSTEM_PROCESSOR})
elseif(NOT GPUTALLY_MACHINE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${GPUTALLY_MACHINE})
endif()
get_filename_component(GPUTALLY_PORTABLE_TOOLCHAIN
  ${CMAKE_CURRENT_LIST_DIR}/../../.tools/portable-${GPUTALLY_MACHINE} ABSOLUTE)
set(CMAKE_CXX_COMPILER ${GPUTALLY_PORTABLE_TOOLCHAIN}/bin/${GPUTALLY_MACHINE}-conda-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH ${GPUTALLY_PORTABLE_TOOLCHAIN}/${GPUTALLY_MACHINE}-conda-linux-gnu/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_FIND_ROOT_PATH}/usr/lib64/pkgconfig)

# The sysroot's libelf and zlib give only their names and symbols. They need a newer glibc than the
# sysroot has, and on the target they are the target's own.
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-static-libstdc++ -static-libgcc -Wl,--as-needed,--allow-shlib-undefined,--gc-sections")
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
# Before 2.34, glibc has these as libraries of their own.
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-ldl -lpthread -lrt")
set(CMAKE_SKIP_RPATH ON)
