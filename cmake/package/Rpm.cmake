# The .rpm, which is made wherever rpmbuild is.
find_program(GPUTALLY_RPMBUILD rpmbuild)
if(NOT GPUTALLY_RPMBUILD)
  return()
endif()
list(APPEND CPACK_GENERATOR RPM)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_PACKAGE_AUTOPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES_PRE /usr/sbin/groupadd)
set(CPACK_RPM_PACKAGE_REQUIRES_POST "/usr/sbin/setcap, /usr/sbin/usermod")
# The files are stripped already. A host in FIPS mode needs SHA-256, which is number 8.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}
%define _build_id_links none
%define _binary_filedigest_algorithm 8")

set(scripts ${CMAKE_CURRENT_LIST_DIR}/rpm)
set(CPACK_RPM_PRE_INSTALL_SCRIPT_FILE ${scripts}/pre)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/preun)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${scripts}/postun)
# CPack has no setting for triggers, so one follows the script in the spec file. It connects an agent
# that is installed later.
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${PROJECT_BINARY_DIR}/rpm-post)
file(READ ${scripts}/post post)
file(WRITE ${CPACK_RPM_POST_INSTALL_SCRIPT_FILE} "${post}
%triggerin -- collectd, netdata, telegraf
/usr/lib/gputally/setup connect
")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts}/post)

# The script grants the capabilities, because rpm's own %caps fails where they cannot be stored.
set(granted "%attr(750,root,gputally) %verify(not caps)")
set(CPACK_RPM_USER_FILELIST "%dir %attr(1770,root,gputally) /var/lib/gputally")
if(GPUTALLY_CLI)
  list(APPEND CPACK_RPM_USER_FILELIST "${granted} /usr/bin/gputally")
endif()
if(GPUTALLY_NETDATA)
  list(APPEND CPACK_RPM_USER_FILELIST "${granted} /usr/libexec/netdata/plugins.d/gputally.plugin")
endif()
# Two packages that own one folder with different modes conflict.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/lib/systemd/system/netdata.service.d
    /usr/lib64/collectd /usr/libexec /usr/libexec/netdata /usr/libexec/netdata/plugins.d
    /usr/share/man /usr/share/man/man1 /var /var/lib)
