if(WIN32)
  set(system_files doctor_windows.cpp slurm_windows.cpp)
  set(system_sources gputally_windows)
else()
  set(system_files agent_processes_linux.cpp agents_linux.cpp grants_linux.cpp remedies_linux.cpp
                   slurm_linux.cpp units_linux.cpp)
  set(system_sources gputally_allocations)
endif()

add_subdirectory(common/options)
add_subdirectory(common/encoding)
add_subdirectory(common/runtime)

# Debian's agents look below lib/, and not in a folder for the architecture.
if(WIN32)
  set(netdata_folder ${CMAKE_INSTALL_BINDIR})
else()
  set(netdata_folder lib/netdata/plugins.d)
endif()

if(GPUTALLY_CLI)
  gputally_library(gputally_telegraf plugins/telegraf
    SOURCES execd.cpp line_protocol.cpp
    USES gputally_encoding gputally_runtime)
  gputally_library(gputally_cli plugins/cli
    SOURCES doctor.cpp field_text.cpp gpu_table.cpp grid.cpp json_lines.cpp metrics_page.cpp report.cpp screen.cpp table.cpp ${system_files}
    USES gputally_telegraf)
  target_link_libraries(gputally_cli PRIVATE ${system_sources} nlohmann_json::nlohmann_json)
  add_executable(gputally cli/main.cpp)
  target_link_libraries(gputally PRIVATE gputally_cli)
  gputally_warnings(gputally)
  install(TARGETS gputally)
endif()

if(GPUTALLY_CLI AND NOT WIN32 AND NOT CMAKE_CROSSCOMPILING)
  add_executable(write_manual cli/write_manual.cpp)
  target_link_libraries(write_manual PRIVATE gputally_runtime)
  set_target_properties(write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gputally_warnings(write_manual)
  add_custom_command(TARGET write_manual POST_BUILD
    COMMAND write_manual . COMMAND gzip -9nf gputally.1 VERBATIM)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
elseif(GPUTALLY_CLI AND GPUTALLY_NATIVE_BUILD)
  # A cross build cannot run write_manual, so it takes the pages of a build for this machine.
  set(made ${GPUTALLY_NATIVE_BUILD}/plugins)
endif()
if(made)
  install(FILES ${made}/gputally.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/gputally.bash RENAME gputally
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${made}/_gputally DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

if(GPUTALLY_NETDATA)
  gputally_library(gputally_netdata plugins/netdata
    SOURCES chart_encoder.cpp holders_function.cpp
    USES gputally_encoding gputally_runtime)
  target_link_libraries(gputally_netdata PRIVATE nlohmann_json::nlohmann_json)
  add_executable(gputally.plugin netdata/main.cpp)
  target_link_libraries(gputally.plugin PRIVATE gputally_netdata)
  gputally_warnings(gputally.plugin)
  install(TARGETS gputally.plugin DESTINATION ${netdata_folder})
endif()

# Its encoder builds everywhere, for the unit tests.
gputally_library(gputally_collectd plugins/collectd SOURCES values.cpp USES gputally_encoding gputally_runtime)
set_target_properties(gputally_collectd PROPERTIES EXCLUDE_FROM_ALL ON)
if(GPUTALLY_COLLECTD)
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
