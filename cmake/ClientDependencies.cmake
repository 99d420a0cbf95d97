# What the C++ client links, for this project and for those that use find_package(opserve). The
# caller sets _opserve_find_mode to REQUIRED or QUIET.

find_package(Threads ${_opserve_find_mode})
find_package(absl CONFIG ${_opserve_find_mode})
# Protobuf's own package knows that newer versions need Abseil, but Debian 12 lacks it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE ${_opserve_find_mode})
endif()
# gRPC's CMake package insists on code generators that this project does not use.
find_package(PkgConfig ${_opserve_find_mode})
if(PKG_CONFIG_FOUND)
  pkg_check_modules(OPSERVE_GRPC ${_opserve_find_mode} IMPORTED_TARGET grpc++)
endif()
