# The Debian package, which scripts/package makes.

# Not for `cmake --install`: these belong at fixed places, whatever the prefix.
install(FILES deploy/debian/opserve.service
  DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES deploy/debian/opserve.default RENAME opserve
  DESTINATION /etc/default COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gRPC service that runs tensor operators and ONNX models on the CPU")
set(CPACK_PACKAGE_DESCRIPTION [[
The server, the opserve command, the headers for writing operators, the
protos and the C++ client.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The opserve project")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Or apt would choose the build that has threads of its own.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libblis4-serial)
# To build operators, and to link the C++ client.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libeigen3-dev, nlohmann-json3-dev, python3-numpy")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, libabsl-dev, libgrpc++-dev, libprotobuf-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
