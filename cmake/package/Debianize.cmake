# Run by CPack on the staged files: adds what Debian asks of a package.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(stage ${CPACK_TEMPORARY_DIRECTORY})

set(changelog ${stage}/usr/share/doc/gputally/changelog)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${changelog} "gputally (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the source tree, whose history is in git.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")
execute_process(COMMAND gzip -9n ${changelog} COMMAND_ERROR_IS_FATAL ANY)

# Debian 12 wants units below /lib, and later releases want nothing there.
file(READ /etc/debian_version release)
if(release MATCHES "^(1[12]|bullseye|bookworm)" AND EXISTS ${stage}/usr/lib/systemd)
  file(MAKE_DIRECTORY ${stage}/lib)
  file(RENAME ${stage}/usr/lib/systemd ${stage}/lib/systemd)
endif()
execute_process(COMMAND chmod -R go-w,a+rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
