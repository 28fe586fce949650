# The documents that are installed, and what CPack makes of an install: a .deb, an .rpm and a tarball
# on Linux, and a zip for Windows.

set(here ${CMAKE_CURRENT_LIST_DIR}/package)
if(WIN32)
  set(documents .)
  install(FILES LICENSE DESTINATION .)
else()
  set(documents ${CMAKE_INSTALL_DOCDIR})
  install(FILES LICENSE DESTINATION ${documents} RENAME copyright)
endif()
install(FILES README.md DESTINATION ${documents})
install(DIRECTORY docs examples DESTINATION ${documents})
if(GPUTALLY_PORTABLE_TOOLCHAIN)
  install(DIRECTORY ${GPUTALLY_PORTABLE_TOOLCHAIN}/licences DESTINATION ${documents})
endif()
if(GPUTALLY_NETDATA AND NOT WIN32)
  install(FILES examples/netdata-capabilities.conf
          DESTINATION lib/systemd/system/netdata.service.d RENAME gputally.conf)
endif()

# A .deb must have an address. This one is plainly none.
set(GPUTALLY_MAINTAINER "Local build of gputally <nobody@gputally.invalid>"
    CACHE STRING "The maintainer that the packages name")
set(CPACK_PACKAGE_CONTACT ${GPUTALLY_MAINTAINER})
set(CPACK_PACKAGE_VENDOR gputally)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "who holds each GPU, and whether they use it")
set(CPACK_PACKAGE_DESCRIPTION "\
Reports who holds each GPU, whether they use it, how long it has sat idle
and what starves it, on the command line and inside Telegraf, collectd or
Netdata. Root and the members of the group gputally may run it.")
set(CPACK_STRIP_FILES ON)
string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_SYSTEM_NAME)
set(CPACK_PROJECT_CONFIG_FILE ${here}/Version.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/Stage.cmake)

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
  include(${here}/Deb.cmake)
  include(${here}/Rpm.cmake)
endif()
include(CPack)
