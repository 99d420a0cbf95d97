#include "server/http/http_call.h"

#include <netdb.h>
#include <poll.h>

#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/methods.h"
#include "server/rpc/router.h"

namespace opserve::http {
namespace {

constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

std::string PeerOf(MHD_Connection* connection) {
  const sockaddr* const address =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  const bool is_v6 = address->sa_family == AF_INET6;
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  getnameinfo(address, is_v6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return is_v6 ? Cat("http:[", host.data(), "]:", port.data())
               : Cat("http:", host.data(), ":", port.data());
}

bool HasHungUp(int socket) {
  pollfd state = {socket, POLLRDHUP, 0};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

HttpCall::HttpCall(RpcHost& host, MHD_Connection* connection)
    : host_(host),
      connection_(connection),
      authorization_(Header(headers::kAuthorization)),
      request_id_(RequestIdFor(Header(headers::kRequestId), NextSerialNumber())),
      traceparent_(Header(headers::kTraceparent)),
      certificate_(TlsSessions::VerifiedCertificateOf(connection)),
      peer_(PeerOf(connection)),
      header_bytes_(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
                        ->header_size),
      socket_(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd) {}

std::string_view HttpCall::Header(const char* name) const {
  const char* const value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

MHD_Result HttpCall::OnHeaders(std::string_view verb, std::string_view path) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Of(verb, path);
  if (endpoint.ok()) {
    translation_.emplace(*std::move(endpoint), host_.service.allocator());
    const std::lock_guard lock(events_);
    handler_ = Route(translation_->method(), host_, shared_from_this());
    handler_->Start();
  } else {
    SetAnswer(AnswerFor(endpoint.status()));
  }
  const absl::Status begun = has_answer() ? absl::OkStatus() : BeginBody();
  if (!begun.ok()) Deliver(begun);
  // Most clients read no answer until they have sent all, so a refused body is read and dropped.
  const bool waits_for_us = !Header(MHD_HTTP_HEADER_EXPECT).empty();
  return has_answer() && (waits_for_us || absl::IsOutOfRange(begun)) ? SendAnswerOrSuspend()
                                                                     : MHD_YES;
}

absl::Status HttpCall::BeginBody() {
  const std::string encoding(Header(MHD_HTTP_HEADER_CONTENT_ENCODING));
  if (!encoding.empty() && !absl::EqualsIgnoreCase(encoding, "identity")) {
    return absl::UnimplementedError(
        Cat("the Content-Encoding ", Quote(encoding), " is not served; send the body as it is"));
  }
  size_t length = 0;
  if (!absl::SimpleAtoi(std::string(Header(MHD_HTTP_HEADER_CONTENT_LENGTH)), &length)) length = 0;
  // Other requests say all in their URLs, and strangers may ask about health.
  const bool is_needed = std::string_view(translation_->method()) == methods::kModelInfer;
  return is_needed ? ReserveBody(length) : absl::OkStatus();
}

absl::Status HttpCall::ReserveBody(size_t size) {
  const size_t most = host_.limits.max_message_bytes;
  if (size > most) {
    return absl::OutOfRangeError(Cat("the body is above --max-message-size, ", FormatBytes(most)));
  }
  absl::StatusOr<Buffer> larger =
      host_.service.allocator().Allocate(std::clamp(2 * body_.size(), size, most));
  if (!larger.ok()) return WithContext("the body", larger.status());
  std::copy_n(body_.data(), body_bytes_, larger->data());
  body_ = *std::move(larger);
  return absl::OkStatus();
}

MHD_Result HttpCall::OnBodyPart(std::string_view part) {
  const size_t size = body_bytes_ + part.size();
  if (body_ && size > body_.size()) {
    if (const absl::Status grown = ReserveBody(size); !grown.ok()) {
      body_ = {};
      Deliver(grown);
    }
  }
  if (body_) std::memcpy(body_.data() + body_bytes_, part.data(), part.size());
  body_bytes_ = size;
  return size / 2 > host_.limits.max_message_bytes ? MHD_NO : MHD_YES;
}

absl::Status HttpCall::CountJsonBytes() {
  json_bytes_ = body_ ? body_bytes_ : 0;
  const std::string stated(Header(kJsonLengthHeader));
  if (stated.empty() || (absl::SimpleAtoi(stated, &json_bytes_) && json_bytes_ <= body_bytes_)) {
    return absl::OkStatus();
  }
  return InvalidArgument(kJsonLengthHeader, " is ", Quote(stated), ", but the body has ",
                         body_bytes_, " bytes");
}

MHD_Result HttpCall::OnWholeRequest() {
  if (std::exchange(is_whole_, true) || has_answer()) return SendAnswerOrSuspend();
  // More would hold up the other connections.
  constexpr size_t kMostJsonBytesHere = size_t{16} << 10;
  constexpr int64_t kCostOfAByte = 64;
  if (const absl::Status counted = CountJsonBytes(); !counted.ok()) {
    Deliver(counted);
  } else if (json_bytes_ <= kMostJsonBytesHere) {
    Translate();
  } else {
    static const Cancellation kNever;
    auto job = [self = shared_from_this()](const absl::Status& admitted) {
      admitted.ok() ? self->Translate() : self->Deliver(admitted);
    };
    host_.service.snapshot()->engine.Post(nullptr, kCostOfAByte * static_cast<int64_t>(json_bytes_),
                                          std::move(job), kNever);
  }
  return SendAnswerOrSuspend();
}

void HttpCall::Translate() {
  absl::StatusOr<ByteChain> request;
  try {
    const Buffer body = std::exchange(body_, {});
    request = translation_->ToMessage(body ? body.Slice(0, body_bytes_) : body, json_bytes_);
  } catch (const std::bad_alloc&) {
    request = ResourceExhausted("the server ran out of memory");
  }
  Deliver(std::move(request));
}

void HttpCall::Deliver(absl::StatusOr<ByteChain> request) {
  const std::lock_guard lock(events_);
  if (!std::exchange(is_read_awaited_, false)) return;
  request.ok() ? handler_->ReadDone(*std::move(request)) : handler_->ReadFailed(request.status());
}

void HttpCall::Finish(const absl::Status& status, std::optional<MessageWriter> last) {
  absl::StatusOr<Answer> answer;
  try {
    answer = last ? translation_->FromMessage(*std::move(last)) : absl::StatusOr<Answer>(status);
  } catch (const std::bad_alloc&) {
    answer = ResourceExhausted("the server ran out of memory");
  }
  SetAnswer(answer.ok() ? *std::move(answer) : AnswerFor(answer.status()));
}

void HttpCall::SetAnswer(Answer answer) {
  const std::lock_guard lock(mutex_);
  answer_ = std::move(answer);
  if (std::exchange(is_suspended_, false)) MHD_resume_connection(connection_);
}

bool HttpCall::has_answer() {
  const std::lock_guard lock(mutex_);
  return answer_.has_value();
}

MHD_Result HttpCall::SendAnswerOrSuspend() {
  std::unique_lock lock(mutex_);
  if (!answer_) {
    is_suspended_ = true;
    MHD_suspend_connection(connection_);
    return MHD_YES;
  }
  lock.unlock();
  // The answer lives until the request is completed.
  const Answer& answer = *answer_;
  MHD_Response* const response = MHD_create_response_from_buffer(
      answer.body.size(), const_cast<char*>(answer.body.data()), MHD_RESPMEM_PERSISTENT);
  if (response == nullptr) return MHD_NO;
  const auto add = [&](const char* name, const std::string& value) {
    MHD_add_response_header(response, name, value.c_str());
  };
  add(MHD_HTTP_HEADER_CONTENT_TYPE,
      answer.json_bytes ? "application/octet-stream" : "application/json");
  if (answer.json_bytes) add(kJsonLengthHeader, Cat(*answer.json_bytes));
  if (answer.code != MHD_HTTP_OK) add(headers::kRequestId, request_id_);
  if (answer.code == MHD_HTTP_UNAUTHORIZED) add(MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
  if (host_.phase != RpcHost::Phase::kServing) add(MHD_HTTP_HEADER_CONNECTION, "close");
  const MHD_Result result = MHD_queue_response(connection_, answer.code, response);
  MHD_destroy_response(response);
  return result;
}

void HttpCall::OnCompleted() {
  const std::lock_guard lock(events_);
  {
    const std::lock_guard inner(mutex_);
    socket_ = -1;
  }
  if (handler_ == nullptr) return;
  if (std::exchange(is_read_awaited_, false)) handler_->ReadDone(std::nullopt);
  handler_->Closed();
  handler_.reset();  // It refers back to this call.
}

// The library does not watch a suspended connection. On another, it misses an end that came with
// the last bytes, until some event wakes it; shutting down makes one, and keeps what is still
// unread.
void HttpCall::Tick(Clock::time_point now) {
  std::unique_lock lock(mutex_);
  const bool has_hung_up = HasHungUp(socket_);
  const bool is_abandoned = has_hung_up && is_suspended_;
  if (has_hung_up && !is_suspended_) shutdown(socket_, SHUT_RD);
  lock.unlock();
  const std::lock_guard events(events_);
  if (handler_ == nullptr) return;
  is_abandoned ? handler_->Closed() : handler_->Tick(now);
}

void HttpCall::Cancel() {
  Abort();
  const std::lock_guard lock(events_);
  if (handler_ != nullptr) handler_->Closed();
}

void HttpCall::Abort() {
  const std::lock_guard lock(mutex_);
  if (socket_ >= 0) shutdown(socket_, SHUT_RDWR);
}

}  // namespace opserve::http
