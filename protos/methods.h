// The names of the RPCs and headers on the wire.
#pragma once

namespace opserve::methods {

inline constexpr char kService[] = "opserve.v1.OpService";
inline constexpr char kRunOp[] = "/opserve.v1.OpService/RunOp";
inline constexpr char kRunOpStream[] = "/opserve.v1.OpService/RunOpStream";
inline constexpr char kInferShape[] = "/opserve.v1.OpService/InferShape";
inline constexpr char kListOps[] = "/opserve.v1.OpService/ListOps";
inline constexpr char kDescribeOp[] = "/opserve.v1.OpService/DescribeOp";
inline constexpr char kRunGraph[] = "/opserve.v1.OpService/RunGraph";
inline constexpr char kInferGraph[] = "/opserve.v1.OpService/InferGraph";
inline constexpr char kListGraphs[] = "/opserve.v1.OpService/ListGraphs";
inline constexpr char kDescribeGraph[] = "/opserve.v1.OpService/DescribeGraph";
inline constexpr char kPutTensor[] = "/opserve.v1.OpService/PutTensor";
inline constexpr char kPutRows[] = "/opserve.v1.OpService/PutRows";
inline constexpr char kGetTensor[] = "/opserve.v1.OpService/GetTensor";
inline constexpr char kListTensors[] = "/opserve.v1.OpService/ListTensors";
inline constexpr char kDeleteTensor[] = "/opserve.v1.OpService/DeleteTensor";
inline constexpr char kSyncTensors[] = "/opserve.v1.OpService/SyncTensors";

inline constexpr char kInferenceService[] = "inference.GRPCInferenceService";
inline constexpr char kServerLive[] = "/inference.GRPCInferenceService/ServerLive";
inline constexpr char kServerReady[] = "/inference.GRPCInferenceService/ServerReady";
inline constexpr char kServerMetadata[] = "/inference.GRPCInferenceService/ServerMetadata";
inline constexpr char kModelReady[] = "/inference.GRPCInferenceService/ModelReady";
inline constexpr char kModelMetadata[] = "/inference.GRPCInferenceService/ModelMetadata";
inline constexpr char kModelConfig[] = "/inference.GRPCInferenceService/ModelConfig";
inline constexpr char kModelInfer[] = "/inference.GRPCInferenceService/ModelInfer";
inline constexpr char kRepositoryIndex[] = "/inference.GRPCInferenceService/RepositoryIndex";
inline constexpr char kModelStatistics[] = "/inference.GRPCInferenceService/ModelStatistics";

inline constexpr char kHealthCheck[] = "/grpc.health.v1.Health/Check";
inline constexpr char kHealthWatch[] = "/grpc.health.v1.Health/Watch";
inline constexpr char kReflection[] = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
inline constexpr char kReflectionAlpha[] =
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

}  // namespace opserve::methods

namespace opserve::headers {

inline constexpr char kAuthorization[] = "authorization";
// A client may send it; the server returns it, or its own, with every failure.
inline constexpr char kRequestId[] = "x-request-id";
inline constexpr char kTraceparent[] = "traceparent";
// The shipped proxy's, on calls about resident tensors.
inline constexpr char kTurn[] = "opserve-turn";

}  // namespace opserve::headers
