#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/http/daemon.h"

namespace opserve {

// Serves one page over HTTP.
class PageServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    std::function<std::string()> render;  // Called on the server's own thread.
  };

  static absl::StatusOr<std::unique_ptr<PageServer>> Start(const Address& address, Page page);

  const Address& address() const { return daemon_->address(); }

 private:
  Page page_;
  std::unique_ptr<HttpDaemon> daemon_;
};

}  // namespace opserve
