cmake_minimum_required(VERSION 3.25)
project(opserve VERSION 0.1.0 LANGUAGES C CXX)

option(OPSERVE_TESTS "Build the tests, examples and benchmarks" OFF)
option(OPSERVE_WERROR "Treat warnings as errors" OFF)
set(OPSERVE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(core)
add_subdirectory(proto_registry)
add_subdirectory(kernels)
add_subdirectory(protos)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(sdk)

# The operator API is the one shared library: built-ins and plugins all register with it.
add_library(opserve_op_api SHARED)
target_link_libraries(opserve_op_api
  PUBLIC opserve_op_headers
  PRIVATE opserve_op_log opserve_ge opserve_ge_graphs opserve_aicpu opserve_core)
set_target_properties(opserve_op_api PROPERTIES SOVERSION 1)

# What find_package(opserve) gives other projects, for the plugins in this one.
add_library(opserve_plugin_api INTERFACE)
target_link_libraries(opserve_plugin_api
  INTERFACE opserve_op_api opserve_compat_headers opserve_prototype_headers)
add_library(opserve::op_api ALIAS opserve_plugin_api)
include(cmake/Plugin.cmake)

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(OPSERVE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  if(NOT OPSERVE_SANITIZE)
    add_subdirectory(bench)
  endif()
endif()
