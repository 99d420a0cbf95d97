#pragma once

#include <memory>

#include "server/rpc/transport.h"
#include "server/service/service.h"

namespace opserve {

// Whether one RPC's client has the credentials that the server asks for at present. If it asks for
// both kinds, a client needs both.
class Admission {
 public:
  // Fails with Unauthenticated. It judges again only after a reload.
  const absl::Status& Check(const Service& service, const Transport& transport) {
    if (is_open_to_all_) return verdict_;
    const std::shared_ptr<const Snapshot> served = service.snapshot();
    if (served == judged_by_.lock()) return verdict_;
    judged_by_ = served;
    const Authenticator& authenticator = served->authenticator;
    is_open_to_all_ = !authenticator.needs_certificate() && !authenticator.needs_token();
    verdict_ = absl::OkStatus();
    if (authenticator.needs_certificate()) {
      verdict_ = authenticator.CheckCertificate(transport.client_certificate());
    }
    if (authenticator.needs_token()) {
      verdict_.Update(authenticator.CheckToken(transport.authorization()));
    }
    return verdict_;
  }

 private:
  std::weak_ptr<const Snapshot> judged_by_;
  absl::Status verdict_;
  bool is_open_to_all_ = false;  // Flags decide that, so no reload changes it.
};

}  // namespace opserve
