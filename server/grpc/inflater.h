#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <zlib.h>

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/buffer.h"
#include "protos/byte_chain.h"

namespace opserve {

// Whether a message that gRPC has received, and has been told not to inflate, is compressed.
bool IsCompressed(const grpc::ByteBuffer& message);

// Inflates one message in gzip or deflate, a piece at a time, so that its thread can serve others
// in between. gRPC would inflate all of it before checking the size, so 1 MB could take 1 GB.
class Inflater {
 public:
  // All but the start of the message is held in memory from `budget`.
  Inflater(ByteChain compressed, size_t most_bytes, Allocator& budget);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Gives the message once it is whole.
  absl::StatusOr<std::optional<ByteChain>> Continue();

 private:
  absl::Status AddRoom();

  const ByteChain compressed_;
  const size_t most_bytes_;
  Allocator& budget_;
  const std::shared_ptr<std::vector<Buffer>> pieces_ = std::make_shared<std::vector<Buffer>>();
  ByteChain inflated_{pieces_};
  z_stream stream_{};
};

}  // namespace opserve
