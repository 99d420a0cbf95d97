#include "server/grpc/grpc_call.h"

#include <grpc/grpc_security_constants.h>

#include <charconv>

#include "protos/grpc_bytes.h"
#include "protos/methods.h"
#include "server/rpc/router.h"

namespace opserve {
namespace {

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

bool GrpcCall::Deliver(Event event, bool ok, RpcHost& host) {
  switch (event) {
    case Event::kAccepted:
      if (!ok) return true;  // The server has shut down; gRPC sends no closing for this.
      Begin(host);
      break;
    case Event::kRead:
      ok ? Receive(host) : handler_->ReadDone(std::nullopt);
      break;
    case Event::kInflate:
      Inflate();
      break;
    case Event::kWritten:
      handler_->WriteDone(ok);
      break;
    case Event::kClosed:
      is_closed_ = true;
      handler_->Closed();
      break;
    case Event::kQuiet:
      handler_->Quiet();
      break;
    case Event::kFinished:
      break;
  }
  if (--events_to_come_ > 0) return false;
  handler_.reset();  // It refers back to this call.
  return true;
}

void GrpcCall::Begin(RpcHost& host) {
  deadline_ = ToSteady(context_.deadline());
  serial_number_ = NextSerialNumber();
  handler_ = Route(context_.method(), host, shared_from_this());
  handler_->Start();
}

void GrpcCall::Receive(RpcHost& host) {
  if (!IsCompressed(received_)) return handler_->ReadDone(TakeBytes(received_));
  inflater_ = std::make_unique<Inflater>(TakeBytes(received_), host.limits.max_message_bytes,
                                         host.service.allocator());
  Inflate();
}

void GrpcCall::Inflate() {
  absl::StatusOr<std::optional<ByteChain>> message = std::optional<ByteChain>();
  if (!is_closed_) message = inflater_->Continue();
  if (!is_closed_ && message.ok() && !*message) return DeliverWhenQuiet(Event::kInflate);
  inflater_.reset();
  message.ok() ? handler_->ReadDone(*std::move(message)) : handler_->ReadFailed(message.status());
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
  stream_.Write(Prepare(std::move(message)), &written_);
}

void GrpcCall::NotifyWhenQuiet() { DeliverWhenQuiet(Event::kQuiet); }

void GrpcCall::DeliverWhenQuiet(Event event) {
  ++events_to_come_;
  awaiting_quiet_.push_back({this, event});
}

void GrpcCall::Finish(const absl::Status& status, std::optional<MessageWriter> last) {
  if (!status.ok()) context_.AddTrailingMetadata(headers::kRequestId, request_id());
  if (last) {
    stream_.WriteAndFinish(Prepare(*std::move(last)), {}, grpc::Status::OK, &finished_);
  } else {
    stream_.Finish(ToGrpcStatus(status), &finished_);
  }
}

// Nothing times out a write that is stuck in a Unix socket, so it must not pin a whole output.
grpc::ByteBuffer GrpcCall::Prepare(MessageWriter message) const {
  const bool may_stay_stuck = !message.splices().empty() && peer().starts_with("unix");
  return ToByteBuffer(std::move(message), may_stay_stuck ? PayloadUse::kCopy : PayloadUse::kShare);
}

std::string_view GrpcCall::FindHeader(const char* name) const {
  const std::lock_guard lock(headers_mutex_);
  const auto& all = context_.client_metadata();
  const auto header = all.find(name);
  if (header == all.end()) return {};
  return {header->second.data(), header->second.size()};
}

std::string_view GrpcCall::authorization() const { return FindHeader(headers::kAuthorization); }

ClientCertificate GrpcCall::client_certificate() const {
  const auto peer = context_.auth_context();  // The connection keeps it.
  if (peer == nullptr) return {};
  const auto property = [&](const char* name) {
    const std::vector<grpc::string_ref> values = peer->FindPropertyValues(name);
    return values.empty() ? std::string_view()
                          : std::string_view(values[0].data(), values[0].size());
  };
  return {property(GRPC_X509_PEM_CERT_PROPERTY_NAME),
          property(GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME)};
}

size_t GrpcCall::header_bytes() const {
  const std::lock_guard lock(headers_mutex_);
  size_t bytes = 0;
  for (const auto& [name, value] : context_.client_metadata()) bytes += name.size() + value.size();
  return bytes;
}

std::string GrpcCall::request_id() const {
  return RequestIdFor(FindHeader(headers::kRequestId), serial_number_);
}

uint64_t GrpcCall::proxy_turn() const {
  const std::string_view text = FindHeader(headers::kTurn);
  uint64_t turn = 0;
  std::from_chars(text.data(), text.data() + text.size(), turn);
  return turn;
}

std::string_view GrpcCall::traceparent() const { return FindHeader(headers::kTraceparent); }

}  // namespace opserve
