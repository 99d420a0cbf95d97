add_library(opserve_fuzz_plain_main OBJECT plain_main.cc)
add_library(opserve_fuzz_libfuzzer_entry OBJECT libfuzzer_entry.cc)
target_link_libraries(opserve_fuzz_plain_main PRIVATE opserve_core)
target_link_libraries(opserve_fuzz_libfuzzer_entry PRIVATE opserve_core)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# opserve_add_fuzz_target(NAME SOURCES files... LIBRARIES targets...) makes NAME_fuzz_test, a quick
# test, and in the fuzz preset also NAME_fuzzer, which scripts/fuzz runs.
function(opserve_add_fuzz_target name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(${name}_fuzz_target OBJECT ${ARG_SOURCES})
  target_link_libraries(${name}_fuzz_target PUBLIC ${ARG_LIBRARIES})

  add_executable(${name}_fuzz_test)
  target_link_libraries(${name}_fuzz_test PRIVATE ${name}_fuzz_target opserve_fuzz_plain_main)
  add_test(NAME ${name}_fuzz_test COMMAND ${name}_fuzz_test)
  set_tests_properties(${name}_fuzz_test PROPERTIES TIMEOUT 600)

  if(OPSERVE_SANITIZE MATCHES "fuzzer")
    add_executable(${name}_fuzzer)
    target_link_libraries(${name}_fuzzer PRIVATE ${name}_fuzz_target opserve_fuzz_libfuzzer_entry)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

opserve_add_fuzz_target(npy SOURCES npy_target.cc LIBRARIES opserve_core)
opserve_add_fuzz_target(onnx
  SOURCES onnx_target.cc LIBRARIES opserve_builtins opserve_model_files opserve_onnx_messages)
opserve_add_fuzz_target(pipeline
  SOURCES call_maker.cc pipeline_target.cc LIBRARIES opserve_builtins opserve_engine)
opserve_add_fuzz_target(request SOURCES request_target.cc LIBRARIES opserve_open_inference)
opserve_add_fuzz_target(safetensors SOURCES safetensors_target.cc LIBRARIES opserve_model_files)
