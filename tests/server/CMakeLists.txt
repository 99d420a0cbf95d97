opserve_add_test(engine_test SOURCES engine_test.cc LIBRARIES opserve_scripted_op LABELS threads)
opserve_add_test(rpc_test
  SOURCES rpc_test.cc LIBRARIES opserve_rpc opserve_scripted_op LABELS threads)
opserve_add_test(graph_test
  SOURCES graph_test.cc lockstep_test.cc LIBRARIES opserve_service opserve_scripted_op
  LABELS threads)
opserve_add_test(passes_test SOURCES passes_test.cc LIBRARIES opserve_builtins opserve_model)
