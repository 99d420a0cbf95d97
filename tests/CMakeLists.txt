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
    LABELS "${ARG_LABELS}" TIMEOUT 600 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

add_subdirectory(client)
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(proto_registry)
add_subdirectory(protos)
add_subdirectory(server)
