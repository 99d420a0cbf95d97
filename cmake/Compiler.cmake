# Settings for everything that this project compiles.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Most of a small file's time goes to library headers, which this reads once for many files.
option(CMAKE_UNITY_BUILD "Compile the files of a target as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# Only the kernels gain from -O3.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, checkouts in different folders share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Fusing a*b+c only in some loops would make a result depend on where a block ends.
add_compile_options(-Wall -Wextra -ffp-contract=off)
add_link_options(LINKER:--as-needed)
if(OPSERVE_WERROR)
  add_compile_options(-Werror)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside inlined library code. The sanitizer builds use Clang, which
  # still checks for uninitialized values.
  add_compile_options(
    -Wno-restrict -Wno-maybe-uninitialized -Wno-uninitialized -Wno-free-nonheap-object)
  # It takes the files of a unity build for headers.
  add_compile_options(-Wno-subobject-linkage)
endif()

if(OPSERVE_SANITIZE)
  add_compile_options(
    -fsanitize=${OPSERVE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OPSERVE_SANITIZE})
endif()

# For code that runs once for a command or a load, and would take longer to optimize than to run.
function(opserve_optimize_lightly)
  foreach(target IN LISTS ARGN)
    if(OPSERVE_SANITIZE)
      target_compile_options(${target} PRIVATE -O0)
    else()
      target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
    endif()
  endforeach()
endfunction()

# Sanitizers' test builds are not optimized, since that takes longer than it saves. This is for the
# exceptions: code that the end-to-end tests run for every element, or at every start.
function(opserve_optimize_for_asan)
  if(OPSERVE_SANITIZE MATCHES address AND NOT OPSERVE_SANITIZE MATCHES fuzzer)
    foreach(target IN LISTS ARGN)
      target_compile_options(${target} PRIVATE -O1)
    endforeach()
  endif()
endfunction()

# A file that includes itself once for each SIMD target cannot share a unity build's file.
function(opserve_compile_simd_files_alone)
  foreach(file IN LISTS ARGN)
    file(STRINGS ${file} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      set_source_files_properties(${file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
      if(OPSERVE_SANITIZE MATCHES undefined)
        # Checks of pointers keep each vector on the stack, which takes five times as long to
        # compile. AddressSanitizer still sees every access.
        set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS
          -fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
      endif()
    endif()
  endforeach()
endfunction()
