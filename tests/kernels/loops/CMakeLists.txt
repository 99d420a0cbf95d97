# Apart from the tests, which are not optimized, since this does millions of multiplications.
add_library(opserve_loop_references STATIC references.cc)
target_link_libraries(opserve_loop_references PUBLIC opserve_loops)
target_compile_options(opserve_loop_references PRIVATE -O1)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
opserve_add_test(loops_test
  SOURCES ${tests} LIBRARIES opserve_loop_references opserve_op_test_support)
