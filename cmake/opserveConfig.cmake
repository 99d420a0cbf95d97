# What find_package(opserve) reads, in lib/cmake/opserve of an installation or of the build tree.
# It defines opserve_add_plugin() and the target opserve::op_api.

include(CMakeFindDependencyMacro)
find_dependency(Eigen3 3.3 CONFIG)

if(NOT TARGET opserve::op_api)
  get_filename_component(_opserve_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(opserve::op_api SHARED IMPORTED)
  set_target_properties(opserve::op_api PROPERTIES
    IMPORTED_LOCATION "${_opserve_prefix}/lib/libopserve_op_api.so"
    INTERFACE_INCLUDE_DIRECTORIES
      "${_opserve_prefix}/include/opserve/api;${_opserve_prefix}/include/opserve/compat"
    INTERFACE_LINK_LIBRARIES Eigen3::Eigen
    # System folders come last, after any that hold the vendor's headers of the same names.
    SYSTEM OFF)
  unset(_opserve_prefix)
endif()

cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/Plugin.cmake")
