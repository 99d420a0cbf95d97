// Prints the arc cosines of 1, 0.5 and 0: acos_client [HOST:PORT]
#include <opserve/client.h>

#include <iostream>

namespace {

absl::StatusOr<opserve::OpResult> ArcCosines(const char* address) {
  const absl::StatusOr<opserve::Client> client = opserve::Client::Connect(address);
  if (!client.ok()) return client.status();
  const opserve::Tensor x = {.dtype = opserve::DType::kFloat,
                             .shape = {3},
                             .data = opserve::Buffer::Of<float>({1, 0.5, 0})};
  return client->Run({.op_type = "Acos", .inputs = {x}});
}

}  // namespace

int main(int argc, char** argv) {
  const auto result = ArcCosines(argc > 1 ? argv[1] : "127.0.0.1:50051");
  if (!result.ok()) {
    std::cerr << result.status() << '\n';
    return 1;
  }
  for (const float y : result->outputs[0].data.As<float>()) std::cout << y << '\n';
}
