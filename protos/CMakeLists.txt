# opserve_add_proto(TARGET IMPORT_DIR FILES...): a library of generated messages. No gRPC stubs are
# generated, since the server and the client move raw bytes.
function(opserve_add_proto target import_dir)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_library(${target} STATIC)
  foreach(proto ${ARGN})
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${out}/${proto})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I${import_dir} --cpp_out=${out} ${import_dir}/${proto}
      DEPENDS ${import_dir}/${proto})
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
  target_compile_options(${target} PRIVATE -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF) # Generated files repeat their names.
endfunction()

opserve_add_proto(opserve_messages ${CMAKE_CURRENT_SOURCE_DIR} opserve/v1/op_service.proto)
# Only for the server: a client program may well link its own copy of these.
opserve_add_proto(opserve_grpc_messages ${OPSERVE_GRPC_PROTO_DIR}
  grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto)
opserve_optimize_lightly(opserve_grpc_messages)

opserve_add_proto(opserve_inference_messages ${CMAKE_CURRENT_SOURCE_DIR}
  inference/open_inference.proto)

opserve_add_proto(opserve_onnx_messages ${CMAKE_CURRENT_SOURCE_DIR} onnx/model.proto)
opserve_optimize_lightly(opserve_onnx_messages)

# Between the wire and core's types.
add_library(opserve_wire STATIC
  byte_chain.cc call_codec.cc graph_codec.cc message_parser.cc message_writer.cc prototype_codec.cc
  resident_codec.cc result_codec.cc value_codec.cc)
target_link_libraries(opserve_wire PUBLIC opserve_core opserve_messages)

add_library(opserve_grpc_bytes STATIC grpc_bytes.cc)
target_link_libraries(opserve_grpc_bytes PUBLIC opserve_wire PkgConfig::OPSERVE_GRPC)
