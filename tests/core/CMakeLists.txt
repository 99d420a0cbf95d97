opserve_add_test(values_test
  SOURCES values_test.cc ${PROJECT_SOURCE_DIR}/core/text/op_log_format.cc
  LIBRARIES opserve_core opserve_op_headers)
opserve_add_test(resources_test SOURCES resources_test.cc LIBRARIES opserve_core LABELS threads)
