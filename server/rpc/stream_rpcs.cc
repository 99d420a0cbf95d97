#include <mutex>
#include <unordered_map>
#include <utility>
#include <variant>

#include "core/limits.h"
#include "core/status.h"
#include "protos/graph_codec.h"
#include "protos/methods.h"
#include "server/rpc/routes.h"
#include "server/rpc/stream_replies.h"
#include "server/rpc/upload_progress.h"

namespace opserve {
namespace {

// Many calls on one stream. A call is uploaded, run and answered; its id is taken until the last
// of its answer has been handed to the transport.
//
// Uploads belong to the transport's thread. Results come from any thread, so all else is locked.
class RunOpStreamHandler final : public RpcHandler {
 public:
  using RpcHandler::RpcHandler;

 private:
  struct Call {
    Call(uint64_t call_id, std::string type, Clock::time_point now, Clock::time_point deadline)
        : id(call_id), op_type(std::move(type)), start(now), cancellation(deadline) {}

    const uint64_t id;
    const std::string op_type;
    const Clock::time_point start;
    Cancellation cancellation;
  };

  using Request = std::variant<OpRequest, GraphRequest>;

  struct Upload {
    Call* call;
    Request request;
    AwaitedChunks chunks;
    UploadProgress progress = {};
  };

  void OnStart() override {
    const std::lock_guard lock(mutex_);
    Advance();
  }

  // Answers are held until all messages that have arrived are handled, so that they leave in one
  // write. A write costs more than several small calls do.
  void OnRead(std::optional<ByteChain> message) override {
    if (!refusal_.ok()) return;
    const bool has_ended = !message;
    HoldAnswers();
    const absl::Status status = has_ended ? absl::OkStatus() : HandleMessage(*std::move(message));
    if (has_ended || !status.ok()) {
      FailUploadsIf([](const Upload&) {
        return InvalidArgument("the stream ended before the call's last chunk");
      });
    }
    const std::lock_guard lock(mutex_);
    is_reading_ = false;
    input_has_ended_ = has_ended;
    if (!status.ok()) Break(status);
    Advance();
  }

  // Calls that are running are still answered.
  void OnReadRefused(const absl::Status& reason) override {
    FailUploadsIf([&](const Upload&) { return absl::Status(reason); });
    const std::lock_guard lock(mutex_);
    refusal_.Update(reason);
    input_has_ended_ = true;
    Advance();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) OnClosed();
    const std::lock_guard lock(mutex_);
    is_writing_ = false;
    Advance();
  }

  void OnClosed() override {
    const absl::Status failure = ConnectionFailure();
    {
      const std::lock_guard lock(mutex_);
      Break(failure);
      Advance();
    }
    FailUploadsIf([&](const Upload&) { return absl::Status(failure); });
  }

  void OnTick(Clock::time_point now) override {
    if (const absl::Status admitted = Authenticate(); !admitted.ok()) OnReadRefused(admitted);
    FailUploadsIf([&](const Upload& upload) {
      if (upload.progress.TimeLeft(host().limits.io_timeout, now) > Clock::duration::zero())
        return upload.call->cancellation.Check();
      return absl::DeadlineExceededError("less than 64 KiB of chunks came within --io-timeout");
    });
    const std::lock_guard lock(mutex_);
    if (calls_.empty() && now - last_active_ >= host().limits.idle_timeout) {
      Break(absl::DeadlineExceededError("the stream was idle for longer than --idle-timeout"));
    }
    Advance();
  }

  void HoldAnswers() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_holding_answers_, true)) NotifyWhenQuiet();
  }

  void OnQuiet() override {
    const std::lock_guard lock(mutex_);
    is_holding_answers_ = false;
    Advance();
  }

  // A failure here is the whole stream's, since it cannot be pinned on one call.
  absl::Status HandleMessage(ByteChain bytes) {
    StackMessage<v1::RunOpStreamRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    if (std::cmp_greater(request->parts_size(), limits::kMaxStreamCalls)) {
      return ResourceExhausted(request->parts_size(),
                               " parts in one message are above the limit of ",
                               limits::kMaxStreamCalls);
    }
    for (const v1::CallPart& part : request->parts()) {
      if (part.has_call() || part.has_graph_call()) {
        OPSERVE_RETURN_IF_ERROR(BeginCall(part, payloads));
      } else if (part.has_chunk()) {
        AddChunk(part, payloads);
      } else if (!part.has_cancel()) {
        return InvalidArgument("the part for call ", part.id(), " has no call, chunk or cancel");
      } else if (part.cancel()) {
        Cancel(part.id());
      }
    }
    return absl::OkStatus();
  }

  absl::Status BeginCall(const v1::CallPart& part, const Payloads& payloads) {
    constexpr size_t kLongestKept = 128;
    const Clock::time_point now = Clock::now();
    Clock::time_point deadline = transport().deadline();
    if (part.timeout_ms() > 0) {
      deadline = std::min(deadline, now + std::chrono::milliseconds(part.timeout_ms()));
    }
    std::unique_lock lock(mutex_);
    if (is_broken()) return failure_;
    const std::string& name =
        part.has_call() ? part.call().op_type() : part.graph_call().graph_name();
    const auto [entry, is_new] =
        calls_.try_emplace(part.id(), part.id(), name.substr(0, kLongestKept), now, deadline);
    if (!is_new) return InvalidArgument("call id ", part.id(), " is still in use");
    Call& call = entry->second;
    const size_t unanswered = calls_.size() - replies_.size();
    lock.unlock();

    AwaitedChunks chunks;
    absl::StatusOr<Request> request = Admit(part, payloads, unanswered, chunks);
    if (!request.ok()) {
      Answer(call, request.status());
    } else if (!chunks.empty()) {
      uploads_.emplace(call.id, Upload{&call, *std::move(request), std::move(chunks)});
    } else {
      Run(call, *std::move(request));
    }
    return absl::OkStatus();
  }

  // An upload gets all its memory now or is refused, so uploads never wait for one another.
  absl::StatusOr<Request> Admit(const v1::CallPart& part, const Payloads& payloads,
                                size_t unanswered, AwaitedChunks& chunks) const {
    if (host().phase == RpcHost::Phase::kDraining) return Draining();
    if (unanswered > limits::kMaxStreamCalls) {
      return ResourceExhausted("the stream is overloaded: it has the limit of ",
                               limits::kMaxStreamCalls, " unanswered calls");
    }
    const DecodeContext context = {payloads, service().allocator(), &chunks};
    if (part.has_call()) {
      OPSERVE_ASSIGN_OR_RETURN(OpRequest request, DecodeRequest(part.call(), context));
      if (!chunks.empty()) OPSERVE_RETURN_IF_ERROR(service().Validate(request));
      return request;
    }
    if (part.graph_call().time_nodes()) return InvalidArgument("`time_nodes` is only for RunGraph");
    OPSERVE_ASSIGN_OR_RETURN(GraphRequest request, DecodeRequest(part.graph_call(), context));
    if (!chunks.empty() && !request.unfinished_graph) {
      const GraphCall& call = request.call;
      OPSERVE_RETURN_IF_ERROR(
          service().snapshot()->models.Find(call.graph_name, call.graph_version).status());
    }
    return request;
  }

  void AddChunk(const v1::CallPart& part, const Payloads& payloads) {
    const auto found = uploads_.find(part.id());
    if (found == uploads_.end()) return;  // The call has failed, and the client has yet to hear.
    found->second.progress.Note(payloads.SizeOf(part.chunk().data()));
    const auto inputs_of = [](const auto& request) { return std::span(request.call.inputs); };
    absl::Status status = found->second.chunks.Take(part.chunk(), payloads,
                                                    std::visit(inputs_of, found->second.request));
    if (const std::string& name = found->second.call->op_type; !name.empty()) {
      status = WithContext(name, status);
    }
    if (status.ok() && !found->second.chunks.empty()) return;
    Upload upload = std::move(uploads_.extract(found).mapped());
    status.ok() ? Run(*upload.call, std::move(upload.request)) : Answer(*upload.call, status);
  }

  void Cancel(uint64_t id) {
    if (const auto upload = uploads_.extract(id)) {
      return Answer(*upload.mapped().call, absl::CancelledError("the call was cancelled"));
    }
    const std::lock_guard lock(mutex_);
    if (const auto call = calls_.find(id); call != calls_.end()) call->second.cancellation.Cancel();
  }

  // `verdict` gives each upload's failure, or ok to keep it.
  void FailUploadsIf(absl::FunctionRef<absl::Status(const Upload&)> verdict) {
    std::erase_if(uploads_, [&](const auto& entry) {
      const absl::Status status = verdict(entry.second);
      if (!status.ok()) Answer(*entry.second.call, status);
      return !status.ok();
    });
  }

  void Run(Call& call, Request request) {
    auto done = [this, keep_alive = shared_from_this(), &call](absl::StatusOr<OpResult> result) {
      Answer(call, std::move(result));
    };
    if (auto* const of_op = std::get_if<OpRequest>(&request)) {
      return service().Run(std::move(*of_op), call.cancellation, std::move(done));
    }
    service().RunGraph(std::get<GraphRequest>(std::move(request)), call.cancellation,
                       std::move(done));
  }

  // `call` may be gone afterwards.
  void Answer(const Call& call, absl::StatusOr<OpResult> result) {
    const Clock::time_point now = Clock::now();
    const auto stats = result.ok() ? std::optional(result->stats) : std::nullopt;
    host().Record(
        {rpc(), call.op_type, result.status(), stats, now - call.start, transport(), call.id});
    const std::lock_guard lock(mutex_);
    last_active_ = now;
    replies_.Add(call.id, std::move(result));
    Advance();
  }

  // The rest need `mutex_`.

  bool is_broken() const { return !failure_.ok(); }

  void Break(const absl::Status& failure) {
    failure_.Update(failure);
    for (auto& [id, call] : calls_) call.cancellation.Cancel();
  }

  // Starts whatever can be started now.
  void Advance() {
    if (has_finished_) return;
    if (is_broken()) replies_.Clear(ended_);
    // With this many it is better to let the client start on them.
    constexpr size_t kMostHeld = 16;
    if (!is_writing_ && replies_.size() >= (is_holding_answers_ ? kMostHeld : 1)) {
      is_writing_ = true;
      Write(replies_.NextMessage(ended_));
    }
    for (const uint64_t id : ended_) calls_.erase(id);
    ended_.clear();

    const bool is_draining = host().phase == RpcHost::Phase::kDraining;
    const bool is_idle = calls_.empty() && !is_writing_ && !is_holding_answers_;
    if (is_idle && (input_has_ended_ || is_broken() || is_draining)) {
      has_finished_ = true;
      if (is_broken()) return Finish(failure_);
      return Finish(input_has_ended_ ? refusal_ : Draining());
    }
    // Not reading is the brake on a client that does not read its answers.
    if (!is_reading_ && !input_has_ended_ && !is_broken() &&
        replies_.size() < limits::kMaxStreamCalls) {
      is_reading_ = true;
      Read(std::nullopt);
    }
  }

  std::unordered_map<uint64_t, Upload> uploads_;

  std::mutex mutex_;
  std::unordered_map<uint64_t, Call> calls_;
  StreamReplies replies_;
  std::vector<uint64_t> ended_;
  absl::Status failure_;
  absl::Status
      refusal_;  // Only the transport's thread writes it, so that one may read it unlocked.
  Clock::time_point last_active_ = Clock::now();
  bool is_reading_ = false;
  bool is_holding_answers_ = false;
  bool is_writing_ = false;
  bool input_has_ended_ = false;
  bool has_finished_ = false;
};

}  // namespace

std::vector<RpcRoute> StreamRoutes() {
  return {{methods::kRunOpStream, Handle<RunOpStreamHandler>}};
}

}  // namespace opserve
