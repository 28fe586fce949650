if(WIN32)
  set(system windows)
  set(system_sources gputally_windows)
else()
  set(system linux)
  set(system_sources gputally_bpf)
endif()

gputally_library(gputally_common plugins/common
  SOURCES collector.cpp config_file.cpp flags.cpp option_table.cpp options.cpp program.cpp
          platform_${system}.cpp sources_${system}.cpp
  USES gputally_engine)
target_link_libraries(gputally_common PRIVATE ${system_sources} gputally_nvml CLI11::CLI11)
set_source_files_properties(common/flags.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")

gputally_library(gputally_telegraf plugins/telegraf
  SOURCES execd.cpp line_protocol.cpp
  USES gputally_common)
gputally_library(gputally_netdata plugins/netdata SOURCES chart_encoder.cpp USES gputally_common)
gputally_library(gputally_collectd plugins/collectd SOURCES values.cpp USES gputally_common)
gputally_library(gputally_cli plugins/cli
  SOURCES grid.cpp json_lines.cpp metrics_page.cpp table.cpp
  USES gputally_telegraf)

add_executable(gputally cli/main.cpp)
target_link_libraries(gputally PRIVATE gputally_cli)
gputally_warnings(gputally)
install(TARGETS gputally)

if(GPUTALLY_NETDATA)
  add_executable(gputally.plugin netdata/main.cpp)
  target_link_libraries(gputally.plugin PRIVATE gputally_netdata)
  gputally_warnings(gputally.plugin)
  install(TARGETS gputally.plugin DESTINATION lib/netdata/plugins.d)
endif()

if(GPUTALLY_COLLECTD)
  find_path(COLLECTD_INCLUDE_DIR core/daemon/plugin.h PATH_SUFFIXES collectd REQUIRED)
  add_library(collectd_module MODULE collectd/plugin.cpp)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/collectd/exports.map)
  set_target_properties(collectd_module PROPERTIES
    OUTPUT_NAME gputally PREFIX "" LINK_DEPENDS ${exports})
  target_include_directories(collectd_module SYSTEM PRIVATE
    ${COLLECTD_INCLUDE_DIR} ${COLLECTD_INCLUDE_DIR}/..)
  target_compile_definitions(collectd_module PRIVATE HAVE_CONFIG_H)
  target_link_libraries(collectd_module PRIVATE gputally_collectd)
  # Hidden visibility alone still exports the standard library's templates.
  target_link_options(collectd_module PRIVATE LINKER:--version-script=${exports})
  gputally_warnings(collectd_module)
  install(TARGETS collectd_module DESTINATION lib/collectd)
endif()
