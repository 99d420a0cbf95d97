# The load of tests/e2e/test_scale_out.py.
add_executable(checked_load checked_load.cc)
target_link_libraries(checked_load PRIVATE opserve_client)
set_target_properties(checked_load PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
