#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "core/exec/descriptor.h"
#include "core/text/address.h"

struct MHD_Daemon;

namespace opserve {

// Serves one page over HTTP. No connection takes a thread, so idle ones hold up no other.
class PageServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    std::function<std::string()> render;  // Called on the server's own thread.
  };

  // REQUIRES: `address` is no Unix socket.
  static absl::StatusOr<std::unique_ptr<PageServer>> Start(const Address& address, Page page);
  ~PageServer();

  // With the port that the system chose for port 0.
  const Address& address() const { return address_; }

 private:
  PageServer(Address address, Page page, Descriptor listener)
      : address_(std::move(address)), page_(std::move(page)), listener_(std::move(listener)) {}

  void AcceptUntilShutDown() const;

  const Address address_;
  Page page_;
  const Descriptor listener_;
  MHD_Daemon* daemon_ = nullptr;
  std::thread acceptor_;
};

}  // namespace opserve
