# Every library comes from the system; scripts/packages/build.txt names the Debian packages.

set(_opserve_find_mode REQUIRED)
include(cmake/ClientDependencies.cmake)
find_package(Eigen3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)

# Matrix products. The single-threaded build, since the work is tiled over our own pool.
find_path(OPSERVE_BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-serial blis REQUIRED)
find_library(OPSERVE_BLIS_LIBRARY blis PATH_SUFFIXES blis-serial REQUIRED)

find_path(OPSERVE_GRPC_PROTO_DIR grpc/health/v1/health.proto
  PATHS /usr/share/grpc-proto /usr/local/share/grpc-proto
  DOC "gRPC's own .proto files, for health and reflection" REQUIRED)

# libbacktrace, for crash reports with line numbers. Debian ships it inside GCC.
file(GLOB gcc_folders /usr/lib/gcc/${CMAKE_SYSTEM_PROCESSOR}-*/*
  /usr/lib/gcc-cross/${CMAKE_SYSTEM_PROCESSOR}-*/*)
find_library(OPSERVE_BACKTRACE_LIBRARY backtrace PATHS ${gcc_folders} REQUIRED)
find_file(OPSERVE_BACKTRACE_HEADER backtrace.h PATHS ${gcc_folders} PATH_SUFFIXES include REQUIRED)

if(OPSERVE_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()
