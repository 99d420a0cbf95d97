opserve_add_test(cli_test
  SOURCES cli_input_test.cc cli_output_test.cc npy_test.cc
  LIBRARIES opserve_cli_io)
opserve_add_test(client_test
  SOURCES client_test.cc LIBRARIES opserve_client opserve_grpc_server opserve_scripted_op)
