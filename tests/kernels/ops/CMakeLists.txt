# Apart from the tests, which are not optimized, since this goes through millions of elements.
add_library(opserve_op_test_support STATIC numbers.cc references.cc sweep_plans.cc test_engine.cc)
target_link_libraries(opserve_op_test_support PUBLIC opserve_engine opserve_simd)
target_compile_options(opserve_op_test_support PRIVATE -O1)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc plans/*.cc)
opserve_add_test(ops_test SOURCES ${tests} LIBRARIES opserve_builtins opserve_op_test_support)

add_executable(every_float every_float.cc)
target_link_libraries(every_float PRIVATE opserve_builtins opserve_op_test_support)
set_target_properties(every_float PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
