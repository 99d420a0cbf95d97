#pragma once

#include <utility>

#include "core/status.h"
#include "core/text/text.h"
#include "protos/result_codec.h"
#include "server/rpc/rpc_handler.h"

namespace opserve {

// For an RPC with one request and one answer.
template <typename Request>
class QueryHandler : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 protected:
  // Unless it fails, it must see to it that Answer or End is called.
  virtual absl::Status OnQuery(const Request& request, const Payloads& payloads) = 0;

  void Answer(const google::protobuf::MessageLite& response) { Answer(MessageWriter(response)); }

  void Answer(MessageWriter message) {
    if (message.size() <= kMaxResponseBytes) return End(absl::OkStatus(), std::move(message));
    End(ResourceExhausted("the answer would be larger than ", FormatBytes(kMaxResponseBytes)));
  }

  const Cancellation& cancellation() const { return cancellation_; }

 private:
  void OnRequest(ByteChain bytes) final {
    Request request;
    const absl::StatusOr<Payloads> payloads = ParseMessage(std::move(bytes), request);
    const absl::Status status = payloads.ok() ? OnQuery(request, *payloads) : payloads.status();
    if (!status.ok()) End(status);
  }

  void OnClosed() final { cancellation_.Cancel(); }

  Cancellation cancellation_{transport().deadline()};
};

}  // namespace opserve
