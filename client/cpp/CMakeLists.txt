add_library(opserve_client STATIC
  balancer.cc channel.cc client.cc connection.cc endpoints.cc other_replicas.cc replica_list.cc replica.cc rpc.cc
  stream_calls.cc)
target_include_directories(opserve_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(opserve_client PUBLIC opserve_core PRIVATE opserve_grpc_bytes)
