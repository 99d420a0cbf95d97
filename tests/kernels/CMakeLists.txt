opserve_add_test(kernel_api_test
  SOURCES kernel_api_test.cc LIBRARIES opserve_scripted_op LABELS threads)

add_subdirectory(loops)
add_subdirectory(ops)
