# The toolchain for the arm64 guest's programs, against the system that tests/guest/unpack made.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
get_filename_component(guest ${CMAKE_CURRENT_LIST_DIR}/../.tools/guests/arm64 ABSOLUTE)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${guest})
set(ENV{PKG_CONFIG_LIBDIR} ${guest}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(CMAKE_EXE_LINKER_FLAGS_INIT
    -Wl,-rpath-link=${guest}/usr/lib/aarch64-linux-gnu:${guest}/lib/aarch64-linux-gnu)
