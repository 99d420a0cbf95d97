# The pipeline. It knows nothing of gRPC or protobuf.
add_library(opserve_engine STATIC
  engine/call_memory.cc engine/cost.cc engine/engine.cc engine/engine_queue.cc
  engine/inference.cc engine/inference_memo.cc engine/op_registry.cc engine/source_op.cc)
target_link_libraries(opserve_engine PUBLIC opserve_binding opserve_core opserve_op_api)

# Object libraries, since an archive would drop operators: nothing refers to them by name.
add_library(opserve_builtins INTERFACE)
foreach(part opserve_builtin_prototypes opserve_builtin_kernels)
  target_link_libraries(opserve_builtins INTERFACE ${part} $<TARGET_OBJECTS:${part}>)
endforeach()

add_subdirectory(plugins)

add_subdirectory(model)

add_library(opserve_service STATIC
  service/authenticator.cc service/change_log.cc service/resident_tensors.cc service/row_store.cc
  service/service.cc service/tls_credentials.cc service/update_turns.cc)
target_link_libraries(opserve_service PUBLIC opserve_model PRIVATE OpenSSL::Crypto OpenSSL::SSL)

# Between the Open Inference Protocol's messages and the service.
add_library(opserve_open_inference STATIC
  open_inference/datatypes.cc open_inference/model.cc open_inference/request.cc
  open_inference/response.cc)
target_link_libraries(opserve_open_inference
  PUBLIC opserve_service opserve_inference_messages opserve_wire)

# The RPCs' state machines, over any transport.
add_library(opserve_rpc STATIC
  rpc/graph_rpcs.cc rpc/health_rpcs.cc rpc/inference_rpcs.cc rpc/op_rpcs.cc rpc/reflection_rpcs.cc
  rpc/resident_rpcs.cc rpc/router.cc rpc/rpc_handler.cc rpc/rpc_host.cc rpc/stream_replies.cc
  rpc/stream_rpcs.cc rpc/transport.cc rpc/unary_rpc.cc)
target_link_libraries(opserve_rpc
  PUBLIC opserve_service opserve_wire opserve_grpc_messages PRIVATE opserve_open_inference)
target_compile_definitions(opserve_rpc PRIVATE OPSERVE_VERSION="${PROJECT_VERSION}")

add_library(opserve_grpc_server STATIC
  grpc/call_queue.cc grpc/grpc_call.cc grpc/grpc_server.cc grpc/inflater.cc grpc/listen_check.cc
  grpc/tls_port.cc)
target_link_libraries(opserve_grpc_server PUBLIC opserve_rpc PRIVATE opserve_grpc_bytes ZLIB::ZLIB)

file(GLOB sources CONFIGURE_DEPENDS http/*.cc)
add_library(opserve_http STATIC ${sources})
target_link_libraries(opserve_http
  PUBLIC opserve_grpc_server PkgConfig::MICROHTTPD
  PRIVATE opserve_open_inference PkgConfig::GNUTLS nlohmann_json::nlohmann_json)

add_executable(opserve-server
  call_log.cc credential_files.cc descriptor_limit.cc log.cc main.cc metrics.cc options.cc
  reloader.cc serve.cc)
target_link_libraries(opserve-server PRIVATE
  opserve_builtins opserve_model_files opserve_http opserve_plugins opserve_standard_streams
  CLI11::CLI11 PkgConfig::OPSERVE_GRPC nlohmann_json::nlohmann_json
  prometheus-cpp::core spdlog::spdlog)
opserve_optimize_lightly(opserve-server)
if(TARGET absl::log_sink_registry)
  target_link_libraries(opserve-server PRIVATE
    absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
# CLI11 is slow to optimize, and flags are read only once.
set_source_files_properties(options.cc PROPERTIES
  COMPILE_DEFINITIONS OPSERVE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
