opserve_add_test(codec_test SOURCES codec_test.cc LIBRARIES opserve_wire)
