opserve_add_test(engine_test SOURCES engine_test.cc LIBRARIES opserve_scripted_op LABELS threads)
