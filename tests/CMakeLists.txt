# The tests labelled `threads`, which ThreadSanitizer runs.
add_custom_target(thread_tests)

# opserve_add_test(NAME SOURCES files... LIBRARIES targets... [LABELS labels...])
function(opserve_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES;LABELS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock_main)
  # Optimizing GoogleTest's templates takes longer than running the tests does.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    LABELS "${ARG_LABELS}" TIMEOUT 600)
  if("threads" IN_LIST ARG_LABELS)
    add_dependencies(thread_tests ${name})
  endif()
endfunction()

add_library(opserve_scripted_op STATIC support/scripted_op.cc)
target_link_libraries(opserve_scripted_op PUBLIC opserve_engine)
target_compile_options(opserve_scripted_op PRIVATE -O0)

add_subdirectory(client)
add_subdirectory(compat)
add_subdirectory(core)
add_subdirectory(fuzz)
add_subdirectory(kernels)
add_subdirectory(plugins)
add_subdirectory(proto_registry)
add_subdirectory(protos)
add_subdirectory(scale_out)
add_subdirectory(server)
