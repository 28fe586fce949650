# What the eBPF reader needs of the target: libbpf, and the names of its syscalls.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET GLOBAL libbpf>=1.0)

# Syscall names, from the kernel headers of the target.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/unistd.cpp "#include <asm/unistd.h>\n")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -E -dM ${CMAKE_CURRENT_BINARY_DIR}/unistd.cpp
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" names "${macros}")
list(FILTER names EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM names REPLACE "#define __NR_(.*)" "{__NR_\\1, \"\\1\"},\n")
list(SORT names)
string(JOIN "" rows ${names})
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/syscalls.inc CONTENT "${rows}")
