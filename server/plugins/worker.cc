#include "server/plugins/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "absl/time/time.h"
#include "core/text/text.h"
#include "server/plugins/worker_command.h"

namespace opserve {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{20};
constexpr int kTicksPerChore = 5;
// For a kernel to notice a cancellation, which spares its process.
constexpr milliseconds kGracePeriod{100};
// For a dying process to write its backtrace.
constexpr milliseconds kLastWordsPeriod{1500};
constexpr Clock::duration kLeastLoadTime = std::chrono::seconds(5);
constexpr int64_t kMostLogLines = 1000;
constexpr size_t kLongestText = 2000;

// What a worker may say of a failure. Any other code could make a client retry, or give up,
// wrongly.
absl::Status Sanitized(const absl::Status& status) {
  if (status.ok()) return status;
  const bool is_expected = absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status);
  return {is_expected ? status.code() : absl::StatusCode::kInternal,
          Printable(StdView(status.message()), kLongestText)};
}

}  // namespace

// One request, and all that passes until its reply.
class Worker::Exchange {
 public:
  // `role` is who is at work, such as "the kernel".
  Exchange(Worker& worker, std::string_view op_type, std::string_view role,
           const Cancellation& cancellation, std::optional<Clock::duration> time_limit)
      : worker_(worker),
        op_type_(op_type),
        role_(role),
        cancellation_(cancellation),
        time_limit_(time_limit) {}

  template <typename Reply>
  absl::StatusOr<Reply> Run(const ToWorker& request, Allocator* memory = nullptr,
                            std::span<const int> descriptors = {}) {
    const auto* const stage = std::get_if<StageRequest>(&request);
    spins_ = stage != nullptr && stage->is_alone;
    FromWorker message;
    absl::Status status = Converse(request, descriptors, memory, message);
    Reply* const reply = std::get_if<Reply>(&message);
    if (status.ok() && reply == nullptr) status = absl::DataLossError("a message out of turn");
    if (!status.ok()) return Fail(status);
    if constexpr (std::is_same_v<Reply, StageReply>) {
      if (reply->is_spent) worker_.Retire();
    }
    if (!stop_.ok()) return stop_;
    // It may have leaked or corrupted its heap on the way.
    if (!reply->status.ok() && !absl::IsInvalidArgument(reply->status)) worker_.Retire();
    if (absl::IsInternal(reply->status)) {
      worker_.throw_backtrace_ = ReadFault({}, worker_.report_.number()).backtrace;
      worker_.LogBacktrace(worker_.throw_backtrace_);
    }
    OPSERVE_RETURN_IF_ERROR(Sanitized(reply->status));
    return std::move(*reply);
  }

 private:
  absl::Status Converse(const ToWorker& request, std::span<const int> descriptors,
                        Allocator* memory, FromWorker& message) {
    const auto wait = [this](short events) { return Wait(events); };
    OPSERVE_RETURN_IF_ERROR(worker_.channel_.Send(request, wait, descriptors));
    while (true) {
      OPSERVE_RETURN_IF_ERROR(worker_.channel_.Receive(message, wait));
      if (const auto* line = std::get_if<LogLine>(&message)) {
        Forward(*line);
      } else if (const auto* wish = std::get_if<MemoryRequest>(&message); wish && memory) {
        OPSERVE_RETURN_IF_ERROR(worker_.channel_.Send(ToWorker(Grant(*wish, *memory)), wait));
      } else {
        return absl::OkStatus();
      }
      OPSERVE_RETURN_IF_ERROR(CheckPatience());
    }
  }

  void Forward(LogLine line) {
    if (++lines_ > kMostLogLines && worker_.setup_.options.log_level != LogLevel::kDebug) {
      if (lines_ > kMostLogLines + 1) return;
      line.text = "further lines of this call are dropped";
    }
    const auto level = std::clamp(line.level, OpLogLevel::kDebug, OpLogLevel::kError);
    worker_.setup_.options.Log(static_cast<LogLevel>(level), "operator log",
                               {{"op", Printable(line.op_type, kLongestText)},
                                {"text", Printable(line.text, kLongestText)}});
  }

  MemoryReply Grant(MemoryRequest request, Allocator& memory) const {
    const absl::StatusOr<Buffer> buffer = memory.Allocate(request.size);
    if (!buffer.ok()) return {buffer.status(), {}};
    return {absl::OkStatus(), *worker_.arena_->Find(*buffer)};
  }

  absl::Status Wait(short events) {
    if (spins_ && worker_.channel_.Spin(events)) return absl::OkStatus();
    while (true) {
      OPSERVE_RETURN_IF_ERROR(CheckPatience());
      if (worker_.channel_.Poll(events, kTick.count())) return absl::OkStatus();
      // A child of the worker's may hold the socket open.
      if (worker_.process_->AwaitEnd() && !worker_.channel_.Poll(events, 0)) {
        return absl::UnavailableError("the process has ended");
      }
      const auto& chore = worker_.setup_.while_waiting;
      if (++ticks_ % kTicksPerChore == 0 && chore) chore();
    }
  }

  // Asks the worker to stop when it should, and fails with Aborted once it has had time to.
  absl::Status CheckPatience() {
    const Clock::time_point now = Clock::now();
    if (!stop_.ok())
      return now < stopped_at_ + kGracePeriod ? absl::OkStatus() : absl::AbortedError("");
    stop_ = cancellation_.Check();
    if (stop_.ok() && time_limit_ && now >= start_ + *time_limit_) {
      stop_ =
          absl::DeadlineExceededError(Cat(role_, " ran for more than the limit of ",
                                          absl::FormatDuration(absl::FromChrono(*time_limit_))));
    }
    if (!stop_.ok()) {
      stopped_at_ = now;
      worker_.arena_->cancellation().Cancel();
    }
    return absl::OkStatus();
  }

  absl::Status Fail(const absl::Status& status) {
    if (absl::IsResourceExhausted(status)) return status;  // Too large; nothing was sent.
    if (absl::IsDataLoss(status)) return worker_.Reject(op_type_, StdView(status.message()));
    if (absl::IsAborted(status)) {
      worker_.Bury(op_type_, Cat("did not stop after ", stop_.message()));
      worker_.fault_->was_stuck = true;
      return stop_;
    }
    const bool has_ended = worker_.process_->AwaitEnd(kLastWordsPeriod).has_value();
    worker_.Bury(op_type_, has_ended ? std::nullopt
                                     : std::optional("closed a descriptor that was not its own"));
    const std::string cause = Cat(role_, " ", worker_.fault_->cause);
    const bool lacked_memory = worker_.WasKilledForItsHeap() || worker_.fault_->lacked_memory;
    return lacked_memory ? ResourceExhausted(cause) : Internal(cause);
  }

  Worker& worker_;
  const std::string op_type_;
  const std::string_view role_;
  const Cancellation& cancellation_;
  const std::optional<Clock::duration> time_limit_;
  const Clock::time_point start_ = Clock::now();
  absl::Status stop_;  // Why the worker was asked to stop.
  Clock::time_point stopped_at_;
  bool spins_ = false;  // Beside other calls, that would only take their time.
  int64_t ticks_ = 0;
  int64_t lines_ = 0;
};

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(const Setup& setup) {
  constexpr std::string_view kAction = "start a worker";
  OPSERVE_ASSIGN_OR_RETURN(std::unique_ptr<Arena> arena, Arena::Create(setup.budget));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemFailure(kAction);
  }
  const Descriptor its_socket(ends[0]);
  std::unique_ptr<Worker> worker(new Worker(setup, std::move(arena), Descriptor(ends[1])));
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemFailure(kAction);
  const Descriptor its_lifeline(ends[0]);
  worker->lifeline_ = Descriptor(ends[1]);
  OPSERVE_ASSIGN_OR_RETURN(worker->report_,
                           Descriptor::From(memfd_create("opserve-report", MFD_CLOEXEC), kAction));

  ChildProcess::Command command = WorkerCommand(setup.plugin, setup.options);
  // In the order of WorkerDescriptor.
  command.descriptors = {its_socket.number(), worker->arena_->descriptor(),
                         worker->report_.number(), its_lifeline.number(),
                         setup.plugin.library.number()};
  OPSERVE_ASSIGN_OR_RETURN(worker->process_, ChildProcess::Start(command));
  if (HeapWatch* const watch = setup.options.heap_watch.get()) {
    OPSERVE_ASSIGN_OR_RETURN(worker->heap_, watch->Watch(*worker->process_));
  }
  return worker;
}

absl::StatusOr<LoadReply> Worker::Load(const Cancellation& cancellation) {
  const PluginOptions& options = setup_.options;
  std::optional<Clock::duration> time_limit = options.max_compute_time;
  if (time_limit) time_limit = std::max(*time_limit, kLeastLoadTime);
  Exchange exchange(*this, "", "a static initializer", cancellation, time_limit);
  return exchange.Run<LoadReply>(LoadRequest{setup_.plugin.settings, arena_->mapped_bytes(),
                                             options.heap_limit, options.threads,
                                             static_cast<OpLogLevel>(options.log_level)});
}

absl::StatusOr<StageReply> Worker::Run(StageRequest request, std::span<const int> constants,
                                       const Cancellation& cancellation, Allocator& memory) {
  const bool computes = request.computes;
  const std::string_view role = request.guess ? "the shape function or the kernel"
                                : computes    ? "the kernel"
                                              : "the verifier or shape function";
  Exchange exchange(*this, request.op_type, role, cancellation, setup_.options.max_compute_time);
  return exchange.Run<StageReply>(std::move(request), computes ? &memory : nullptr, constants);
}

absl::StatusOr<Adaptation> Worker::Adapt(AdaptRequest request, const Cancellation& cancellation) {
  Exchange exchange(*this, request.target.op_type, "the adapter", cancellation,
                    setup_.options.max_compute_time);
  OPSERVE_ASSIGN_OR_RETURN(AdaptReply reply, exchange.Run<AdaptReply>(std::move(request)));
  return std::move(reply.adaptation);
}

absl::Status Worker::Reject(std::string_view op_type, std::string_view problem) {
  Bury(op_type, Cat("sent ", problem));
  return Internal("its worker process ", fault_->cause);
}

bool Worker::DiedWhileIdle() {
  // Its report begins well before the process has ended.
  char first = 0;
  const bool is_dying = pread(report_.number(), &first, 1, 0) == 1;
  if (!is_dying && !process_->AwaitEnd() && !WasKilledForItsHeap()) return false;
  Bury("", std::nullopt);
  return true;
}

void Worker::Bury(std::string_view op_type, std::optional<std::string> verdict) {
  if (verdict) process_->SignalMainThread(SIGQUIT);  // For a backtrace.
  const std::optional<ChildProcess::End> end = process_->AwaitEnd(kLastWordsPeriod);
  process_->Kill();
  fault_ = ReadFault(end.value_or(ChildProcess::End{}), report_.number());
  if (verdict) fault_->cause = *std::move(verdict);

  const PluginOptions& options = setup_.options;
  if (WasKilledForItsHeap()) {
    fault_->cause = Cat("ran out of memory: it had the largest heap when all workers' passed ",
                        FormatBytes(options.heap_watch->limit()));
  }
  options.Log(LogLevel::kError, "a plugin's worker failed",
              {{"worker", process_->id()},
               {"plugin", setup_.plugin.path},
               {"op", std::string(op_type)},
               {"cause", fault_->cause}});
  LogBacktrace(fault_->backtrace);
}

void Worker::LogBacktrace(const std::vector<Fault::Frame>& frames) const {
  for (const auto& [function, place] : frames) {
    setup_.options.Log(LogLevel::kError, "backtrace",
                       {{"worker", process_->id()}, {"function", function}, {"at", place}});
  }
}

}  // namespace opserve
