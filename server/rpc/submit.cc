#include "server/rpc/submit.h"

#include <utility>

#include "core/status.h"
#include "protos/graph_codec.h"
#include "protos/resident_codec.h"

namespace opserve {

absl::StatusOr<ServedCall> DecodeServedCall(const Service& service, const v1::RunOpRequest& request,
                                            const Payloads& payloads, Chunks chunks) {
  OPSERVE_ASSIGN_OR_RETURN(DecodedCall decoded,
                           DecodedCall::From(request, {payloads, service.engine.allocator(), chunks,
                                                       &service.residents}));
  return ServedCall{std::move(decoded),
                    request.has_keep() ? DecodeKeptOutputs(request.keep()) : KeptOutputs()};
}

void Submit(Service& service, ServedCall served, const Cancellation& cancellation,
            Engine::Done done) {
  constexpr size_t kMostBytesCopiedInline = size_t{2} << 20;
  const Engine& engine = service.engine;
  DecodedCall& call = served.decoded;
  const bool keeps = !served.keep.names.empty();
  if (keeps) {
    done = [&service, keep = std::move(served.keep), op_type = call.outline().op_type,
            done = std::move(done)](absl::StatusOr<OpResult> result) mutable {
      if (!result.ok()) return done(std::move(result));
      const absl::Status kept = service.residents.Keep(
          keep, result->outputs, service.engine.allocator(), service.engine.pool());
      done(kept.ok() ? std::move(result) : WithContext(op_type, kept));
    };
  }
  if (call.reservation()) {
    done = [held = call.reservation(), done = std::move(done)](
               absl::StatusOr<OpResult> result) mutable { done(std::move(result)); };
  }
  const size_t bytes = call.bytes_to_copy();
  if (bytes <= kMostBytesCopiedInline && !keeps) {
    return engine.Submit(std::move(call).Finish(), cancellation, std::move(done));
  }
  const std::string op_type = call.outline().op_type;
  auto load = [&engine,
               call = std::move(call)](Allocator& memory) mutable -> absl::StatusOr<OpCall> {
    OPSERVE_RETURN_IF_ERROR(call.Redirect(memory));
    return std::move(call).Finish(&engine.pool());
  };
  engine.SubmitToLoad(op_type, static_cast<int64_t>(bytes / 2), std::move(load), cancellation,
                      std::move(done));
}

absl::Status LoadForPlanning(Service& service, const v1::RunGraphRequest& request,
                             const Payloads& payloads, const Cancellation& cancellation,
                             absl::AnyInvocable<void(GraphCall)> use) {
  std::shared_ptr<const Graph> named;
  if (!request.graph_name().empty()) {
    OPSERVE_ASSIGN_OR_RETURN(named, service.graphs.Find(request.graph_name()));
  }
  const Engine& engine = service.engine;
  OPSERVE_ASSIGN_OR_RETURN(
      DecodedGraphCall decoded,
      DecodedGraphCall::From(request, payloads, engine.allocator(), service.residents));
  const Graph& graph = named ? *named : *decoded.outline();
  OPSERVE_RETURN_IF_ERROR(
      ResidentTensors::CheckKeep(DecodeKeptOutputs(request.keep()), graph.outputs));
  const auto load_cost = static_cast<int64_t>(decoded.bytes_to_copy() / 2);
  auto load = [&engine, named, decoded = std::move(decoded), use = std::move(use)]() mutable {
    GraphCall call = std::move(decoded).Finish(engine.pool());
    if (named) call.graph = std::move(named);
    use(std::move(call));
  };
  return service.graphs.PostPlanning(graph, load_cost, std::move(load), cancellation);
}

absl::Status SubmitGraph(Service& service, const v1::RunGraphRequest& request,
                         const Payloads& payloads, const Cancellation& cancellation,
                         GraphDone done) {
  auto finish = [&service, keep = DecodeKeptOutputs(request.keep()), queued = Clock::now(),
                 done = std::move(done)](absl::StatusOr<GraphResult> result) mutable {
    if (!result.ok()) return done(std::move(result));
    CallStats& stats = result->stats;
    stats.queue_ns = std::chrono::nanoseconds(Clock::now() - queued).count() - stats.compute_ns;
    const absl::Status kept = service.residents.Keep(
        keep, result->outputs, service.engine.allocator(), service.engine.pool());
    done(kept.ok() ? std::move(result) : kept);
  };
  auto start = [&service, &cancellation, finish = std::move(finish)](GraphCall call) mutable {
    service.graphs.Start(std::move(call), cancellation, std::move(finish));
  };
  return LoadForPlanning(service, request, payloads, cancellation, std::move(start));
}

}  // namespace opserve
