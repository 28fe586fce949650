# The documents that are installed, and what CPack makes of an install: a .deb and a tarball on
# Linux, and a zip for Windows.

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
if(GPUTALLY_NETDATA AND NOT WIN32)
  install(FILES examples/netdata-capabilities.conf
          DESTINATION lib/systemd/system/netdata.service.d RENAME gputally.conf)
endif()

set(CPACK_PACKAGE_CONTACT "The gputally authors <gputally@example.org>"
    CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "who holds each GPU, and whether they use it")
set(CPACK_PACKAGE_DESCRIPTION "\
Reports who holds each GPU, whether they use it, how long it has sat idle
and what starves it, on the command line and inside Telegraf, collectd or
Netdata. Root and the members of the group gputally may run it.")
set(CPACK_STRIP_FILES ON)
string(TOLOWER "gputally-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}"
       CPACK_PACKAGE_FILE_NAME)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(NOT EXISTS /etc/debian_version)
  set(CPACK_GENERATOR TGZ)
else()
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION admin)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcap2-bin, passwd")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS pci.ids)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/postinst ${here}/postrm ${here}/triggers)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  set(CPACK_PRE_BUILD_SCRIPTS ${here}/Debianize.cmake)
endif()
include(CPack)
