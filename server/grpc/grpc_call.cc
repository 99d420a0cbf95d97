#include "server/grpc/grpc_call.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_format.h"
#include "protos/grpc_bytes.h"
#include "server/rpc/router.h"

namespace opserve {
namespace {

constexpr char kRequestIdHeader[] = "x-request-id";

// Starts at random, so that replicas' ids differ.
std::atomic<uint64_t> next_serial_number = uint64_t{std::random_device()()} << 32U;

Clock::time_point ToSteady(std::chrono::system_clock::time_point deadline) {
  constexpr std::chrono::years kAsGoodAsNever{10};
  if (deadline == std::chrono::system_clock::time_point::max()) return Clock::time_point::max();
  const auto remaining = deadline - std::chrono::system_clock::now();
  return remaining > kAsGoodAsNever ? Clock::time_point::max() : Clock::now() + remaining;
}

}  // namespace

void GrpcCall::Accept(grpc::AsyncGenericService& grpc_service, grpc::ServerCompletionQueue& queue,
                      List::iterator position) {
  position_ = position;
  context_.AsyncNotifyWhenDone(&closed_);
  grpc_service.RequestCall(&context_, &stream_, &queue, &queue, &accepted_);
}

bool GrpcCall::Deliver(Event event, bool ok, Service& service) {
  switch (event) {
    case Event::kAccepted:
      if (!ok) return true;  // The server has shut down; gRPC sends no closing for this.
      Begin(service);
      break;
    case Event::kRead:
      handler_->ReadDone(ok ? std::optional(TakeBytes(received_)) : std::nullopt);
      break;
    case Event::kWritten:
      handler_->WriteDone(ok);
      break;
    case Event::kClosed:
      handler_->Closed();
      break;
    case Event::kFinished:
      break;
  }
  if (--events_to_come_ > 0) return false;
  handler_.reset();  // It refers back to this call.
  return true;
}

void GrpcCall::Begin(Service& service) {
  deadline_ = ToSteady(context_.deadline());
  serial_number_ = next_serial_number.fetch_add(1, std::memory_order_relaxed);
  handler_ = Route(context_.method(), service, shared_from_this());
  handler_->Start();
}

void GrpcCall::Tick(Clock::time_point now) {
  if (handler_) handler_->Tick(now);
}

void GrpcCall::Read() {
  ++events_to_come_;
  stream_.Read(&received_, &read_);
}

void GrpcCall::Write(MessageWriter message) {
  ++events_to_come_;
  stream_.Write(ToByteBuffer(std::move(message)), &written_);
}

void GrpcCall::Finish(const absl::Status& status, std::optional<MessageWriter> last) {
  if (!status.ok()) context_.AddTrailingMetadata(kRequestIdHeader, request_id());
  if (last) {
    stream_.WriteAndFinish(ToByteBuffer(*std::move(last)), {}, grpc::Status::OK, &finished_);
  } else {
    stream_.Finish(ToGrpcStatus(status), &finished_);
  }
}

std::optional<std::string_view> GrpcCall::FindHeader(const char* name) const {
  const auto& headers = context_.client_metadata();
  const auto header = headers.find(name);
  if (header == headers.end()) return std::nullopt;
  return std::string_view(header->second.data(), header->second.size());
}

std::string GrpcCall::request_id() const {
  // It goes back in a trailer, and gRPC aborts on a trailer that is not printable ASCII.
  constexpr size_t kLongestId = 64;
  const std::string_view given = FindHeader(kRequestIdHeader).value_or("");
  const bool is_usable = !given.empty() && given.size() <= kLongestId &&
                         std::ranges::all_of(given, [](char c) { return c > ' ' && c <= '~'; });
  return is_usable ? std::string(given) : absl::StrFormat("%016x", serial_number_);
}

}  // namespace opserve
