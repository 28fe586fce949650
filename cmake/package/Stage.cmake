# Run by CPack on the staged files: turns a plain install into the layout of a .deb or an .rpm.
if(NOT CPACK_GENERATOR MATCHES "^(DEB|RPM)$")
  return()
endif()
set(stage ${CPACK_TEMPORARY_DIRECTORY})

function(move from to)
  if(EXISTS ${stage}/${from})
    get_filename_component(parent ${stage}/${to} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(RENAME ${stage}/${from} ${stage}/${to})
  endif()
endfunction()

file(COPY ${CMAKE_CURRENT_LIST_DIR}/setup ${CMAKE_CURRENT_LIST_DIR}/../../examples/collectd-capabilities.conf
     DESTINATION ${stage}/usr/lib/gputally)

if(CPACK_GENERATOR STREQUAL RPM)
  move(usr/lib/collectd usr/lib64/collectd)
  move(usr/lib/netdata usr/libexec/netdata)
  move(usr/share/zsh/vendor-completions usr/share/zsh/site-functions)
  file(MAKE_DIRECTORY ${stage}/var/lib/gputally)
else()
  # Debian's Netdata looks below lib, and Netdata's own packages below libexec.
  if(EXISTS ${stage}/usr/lib/netdata)
    file(MAKE_DIRECTORY ${stage}/usr/libexec/netdata/plugins.d)
    file(CREATE_LINK ../../../lib/netdata/plugins.d/gputally.plugin
         ${stage}/usr/libexec/netdata/plugins.d/gputally.plugin SYMBOLIC)
  endif()
  # Every release finds units below /lib, whether or not that is a link to /usr/lib.
  move(usr/lib/systemd lib/systemd)

  set(changelog ${stage}/usr/share/doc/gputally/changelog)
  string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
  file(WRITE ${changelog} "gputally (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the source tree, whose history is in git.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")
  execute_process(COMMAND gzip -9n ${changelog} COMMAND_ERROR_IS_FATAL ANY)
endif()
execute_process(COMMAND chmod -R go-w,a+rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
