opserve_add_test(cli_test
  SOURCES cli_input_test.cc cli_output_test.cc npy_test.cc
  LIBRARIES opserve_cli_io)
