# Run by CPack before each package: adds the time of the last commit to the version, so that a later
# build is an upgrade. A tree with no git history gives the plain version.
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env TZ=UTC
          git --git-dir ${CMAKE_CURRENT_LIST_DIR}/../../.git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S
  OUTPUT_VARIABLE committed OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(committed AND NOT CPACK_PACKAGE_VERSION MATCHES "[+]")
  string(APPEND CPACK_PACKAGE_VERSION +${committed})
endif()
set(CPACK_PACKAGE_FILE_NAME gputally-${CPACK_PACKAGE_VERSION}-${CPACK_SYSTEM_NAME})
