if(WIN32)
  set(config_path config_path_windows.cpp)
else()
  set(config_path config_path_linux.cpp)
endif()
gputally_library(gputally_options plugins/common/options
  SOURCES config_file.cpp flags.cpp option_table.cpp options.cpp value_parser.cpp ${config_path}
  USES gputally_ledger)
target_link_libraries(gputally_options PRIVATE
  gputally_encoding CLI11::CLI11)
# It runs once, and then only takes up memory.
target_compile_options(gputally_options PRIVATE $<$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${MSVC}>>>:-Os>)
set_source_files_properties(flags.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTALLY_VERSION="${PROJECT_VERSION}")
