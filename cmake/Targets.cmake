# How the project's targets are made.

# The presets compile each target's files together, because reading the standard headers takes most of
# the time of the compiler and of clang-tidy. So a file's private names must be unique in its target.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

function(gputally_warnings target)
  if(MSVC)
    target_compile_options(${target} PRIVATE /W3 /utf-8)
    return()
  endif()
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
    # GCC 12 reports these of correct uses of std::string and std::optional.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
    $<$<BOOL:${GPUTALLY_WERROR}>:-Werror>)
endfunction()

# gputally_library(<target> <folder> SOURCES <file>... [USES <target>...])
#
# A library of one folder, less its subfolders. Its include path has links to that folder's headers
# alone, so an include of a folder that it does not list under USES fails to compile.
function(gputally_library target folder)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "SOURCES;USES")
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/${folder}/)
  add_library(${target} STATIC ${ARG_SOURCES})
  target_link_libraries(${target} PUBLIC ${ARG_USES})
  gputally_warnings(${target})
  if(NOT WIN32)
    target_compile_options(${target} PRIVATE -fstack-protector-strong -ffunction-sections
      "$<$<CONFIG:Release>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
    target_link_options(${target} INTERFACE LINKER:-z,relro,-z,now)
  endif()

  set(view ${PROJECT_BINARY_DIR}/include/${target})
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/${folder}/*.hpp ${PROJECT_SOURCE_DIR}/${folder}/*.h)
  file(REMOVE_RECURSE ${view})
  file(MAKE_DIRECTORY ${view}/${folder})
  set(failure 0)
  foreach(header ${headers})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${view}/${header} RESULT failure SYMBOLIC)
  endforeach()
  if(failure)
    set(view ${PROJECT_SOURCE_DIR})
  endif()
  target_include_directories(${target} PUBLIC ${view})
endfunction()

# Gives <target> the header "embedded/<name>.hpp", whose <name>() returns the bytes of <file>.
function(gputally_embed target name file)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(CONFIGURE OUTPUT ${folder}/${name}.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace gputally::embedded {
std::string_view @name@();
}
]])
  add_custom_command(
    OUTPUT ${folder}/${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DINPUT=${file} -DOUTPUT=${folder}/${name}.cpp
            -DELF=$<PLATFORM_ID:Linux> -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.cpp)
  set_source_files_properties(${folder}/${name}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Finds a library of headers, whose own are in <folder>. A cross build takes the host's copy, but
# through a link, because the rest of the host's include directory is for another C library.
macro(gputally_find_headers package folder)
  if(CMAKE_CROSSCOMPILING AND MINGW)
    find_path(GPUTALLY_${package}_PARENT ${folder} PATHS /usr/local/include /usr/include
              NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/host)
    file(CREATE_LINK ${GPUTALLY_${package}_PARENT}/${folder}
         ${PROJECT_BINARY_DIR}/include/host/${folder} SYMBOLIC)
    add_library(${package}::${package} INTERFACE IMPORTED)
    target_include_directories(${package}::${package} INTERFACE ${PROJECT_BINARY_DIR}/include/host)
  else()
    find_package(${package} REQUIRED)
  endif()
endmacro()
