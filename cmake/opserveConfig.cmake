# What find_package(opserve) reads, in lib/cmake/opserve of an installation or of the build tree.
# It defines opserve_add_plugin() and the target opserve::op_api, and where gRPC is found also
# opserve::client. To insist on that, ask for the component "client".

include(CMakeFindDependencyMacro)
find_dependency(Eigen3 CONFIG)

if(NOT TARGET opserve::op_api)
  get_filename_component(_opserve_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(opserve::op_api SHARED IMPORTED)
  set_target_properties(opserve::op_api PROPERTIES
    IMPORTED_LOCATION "${_opserve_prefix}/lib/libopserve_op_api.so"
    INTERFACE_INCLUDE_DIRECTORIES
      "${_opserve_prefix}/include/opserve/api;${_opserve_prefix}/include/opserve/compat"
    # After all others, which may hold the vendor's prototypes under the same names.
    INTERFACE_COMPILE_OPTIONS "-idirafter${_opserve_prefix}/include/opserve/ops"
    INTERFACE_LINK_LIBRARIES Eigen3::Eigen
    # System folders come last, after any that hold the vendor's headers of the same names.
    SYSTEM OFF)
  unset(_opserve_prefix)
endif()

cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/Plugin.cmake")

set(_opserve_find_mode QUIET)
include("${CMAKE_CURRENT_LIST_DIR}/ClientDependencies.cmake")
set(opserve_plugin_FOUND TRUE)
set(opserve_client_FOUND FALSE)
if(absl_FOUND AND Protobuf_FOUND AND OPSERVE_GRPC_FOUND)
  include("${CMAKE_CURRENT_LIST_DIR}/opserveClientTargets.cmake")
  set(opserve_client_FOUND TRUE)
endif()

foreach(_opserve_component IN LISTS opserve_FIND_COMPONENTS)
  if(opserve_FIND_REQUIRED_${_opserve_component} AND NOT opserve_${_opserve_component}_FOUND)
    set(opserve_FOUND FALSE)
    string(CONCAT opserve_NOT_FOUND_MESSAGE "no component \"${_opserve_component}\". There are "
      "plugin and client, which needs pkg-config, libgrpc++-dev, libprotobuf-dev and libabsl-dev.")
  endif()
endforeach()
