#pragma once

#include <microhttpd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/descriptor.h"
#include "core/text/address.h"

namespace opserve {

// libmicrohttpd on a port. No connection takes a thread, so slow ones hold up no other.
class HttpDaemon {
 public:
  struct Setup {
    MHD_AccessHandlerCallback answer;  // Called on the daemon's one thread.
    void* context;
    std::vector<MHD_OptionItem> options;
    unsigned flags = 0;
  };

  static absl::StatusOr<std::unique_ptr<HttpDaemon>> Start(const Address& address, Setup setup);
  // REQUIRES: no connection is suspended.
  ~HttpDaemon();

  // With the port that the system chose for port 0.
  const Address& address() const { return address_; }

  // Any `tick` is called several times a second from now on, on another thread than `answer`.
  void BeginAccepting(std::function<void()> tick = nullptr);
  // Open connections go on.
  void StopListening() const;

 private:
  HttpDaemon(Address address, Descriptor listener)
      : address_(std::move(address)), listener_(std::move(listener)) {}

  bool AcceptOne() const;

  const Address address_;
  const Descriptor listener_;
  MHD_Daemon* daemon_ = nullptr;
  std::atomic<bool> is_ending_ = false;
  std::thread acceptor_;
};

}  // namespace opserve
