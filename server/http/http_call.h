#pragma once

#include <microhttpd.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "server/http/tls_sessions.h"
#include "server/http/translation.h"
#include "server/rpc/rpc_handler.h"

namespace opserve::http {

// One HTTP request as the RPC that it stands for: libmicrohttpd's side of the Transport interface.
class HttpCall final : public Transport, public std::enable_shared_from_this<HttpCall> {
 public:
  HttpCall(RpcHost& host, MHD_Connection* connection);

  // These are for the daemon's thread, in this order. The third comes again after a suspension.
  MHD_Result OnHeaders(std::string_view verb, std::string_view path);
  MHD_Result OnBodyPart(std::string_view part);
  MHD_Result OnWholeRequest();
  void OnCompleted();

  // These are for any thread.
  void Tick(Clock::time_point now);
  void Cancel();

  void Read() override { is_read_awaited_ = true; }
  void Write(MessageWriter /*message*/) override { Abort(); }  // None of these RPCs streams.
  void Finish(const absl::Status& status, std::optional<MessageWriter> last) override;
  void NotifyWhenQuiet() override {}
  void Abort() override;
  Clock::time_point deadline() const override { return Clock::time_point::max(); }
  std::string_view authorization() const override { return authorization_; }
  ClientCertificate client_certificate() const override {
    return {certificate_.leaf, certificate_.intermediates};
  }
  size_t header_bytes() const override { return header_bytes_; }
  std::string peer() const override { return peer_; }
  std::string request_id() const override { return request_id_; }
  std::string_view traceparent() const override { return traceparent_; }

 private:
  std::string_view Header(const char* name) const;
  absl::Status ReserveBody(size_t size);
  absl::Status BeginBody();
  absl::Status CountJsonBytes();
  void Translate();
  // Unless the handler has had its request, or a failure in its place.
  void Deliver(absl::StatusOr<ByteChain> request);
  void SetAnswer(Answer answer);
  bool has_answer();
  MHD_Result SendAnswerOrSuspend();

  RpcHost& host_;
  MHD_Connection* const connection_;
  const std::string authorization_;
  const std::string request_id_;
  const std::string traceparent_;
  const PemChain certificate_;
  std::string peer_;
  size_t header_bytes_ = 0;

  std::optional<Translation> translation_;
  Buffer body_;  // With room to spare, if its length was not stated.
  size_t body_bytes_ = 0;
  size_t json_bytes_ = 0;
  bool is_whole_ = false;

  std::mutex events_;  // The handler gets one at a time.
  std::shared_ptr<RpcHandler> handler_;
  bool is_read_awaited_ = false;

  std::mutex mutex_;  // Taken after the other.
  int socket_;        // -1 once the request is over.
  bool is_suspended_ = false;
  std::optional<Answer> answer_;
};

}  // namespace opserve::http
