// Calls servers through the C++ client until standard input ends, and checks every answer.
// Prints how many calls were made and how many failed, and exits with 1 if any did.
//
// Usage: checked_load ADDRESS[,ADDRESS...]
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iostream>
#include <limits>
#include <numeric>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/status.h"
#include "opserve/client.h"

namespace opserve {
namespace {

constexpr int kThreads = 4;
constexpr int64_t kSmall = 16;
// The result takes several messages, so a server can die halfway through it.
constexpr int64_t kLarge = 600'000;

Tensor Int64Vector(std::vector<int64_t> values) {
  const auto size = static_cast<int64_t>(values.size());
  return {.dtype = DType::kInt64, .shape = {size}, .data = Buffer::Of(std::move(values))};
}

// Adds `first` to 0, 1, 2... No two calls have the same `first`, and so the same answer.
struct Question {
  int64_t first;
  int64_t size;

  OpCall ToCall() const {
    return {.op_type = "Add", .inputs = {Int64Vector({first}), Int64Vector(CountFrom(0))}};
  }

  absl::Status Check(const absl::StatusOr<OpResult>& result) const {
    OPSERVE_RETURN_IF_ERROR(result.status());
    const bool is_right =
        result->outputs.size() == 1 &&
        std::ranges::equal(result->outputs[0].data.As<int64_t>(), CountFrom(first));
    return is_right ? absl::OkStatus() : absl::DataLossError("a wrong answer");
  }

  std::vector<int64_t> CountFrom(int64_t start) const {
    std::vector<int64_t> values(size);
    std::iota(values.begin(), values.end(), start);
    return values;
  }
};

class Load {
 public:
  explicit Load(Client client) : client_(std::move(client)) {}

  void RunUntil(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (int i = 0; i < 50; ++i) AskAlone(kSmall);
      AskAlone(kLarge);
      AskOnOneStream(10);
    }
  }

  int64_t calls() const { return calls_; }
  int64_t failures() const { return failures_; }

 private:
  void AskAlone(int64_t size) {
    const Question question = {calls_++, size};
    Record(question.Check(client_.Run(question.ToCall())));
  }

  void AskOnOneStream(int count) {
    std::vector<Question> questions;
    std::vector<OpCall> calls;
    for (int i = 0; i < count; ++i) {
      questions.push_back({calls_++, kSmall});
      calls.push_back(questions.back().ToCall());
    }
    const std::vector<absl::StatusOr<OpResult>> results = client_.RunMany(calls);
    for (int i = 0; i < count; ++i) Record(questions[i].Check(results.at(i)));
  }

  void Record(const absl::Status& status) {
    constexpr int kMostShown = 20;
    if (!status.ok() && failures_++ < kMostShown) std::cerr << status.ToString() + "\n";
  }

  const Client client_;
  std::atomic<int64_t> calls_ = 0;
  std::atomic<int64_t> failures_ = 0;
};

void RunUntilInputEnds(Load& load) {
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) { load.RunUntil(stop); });
  }
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
}

}  // namespace
}  // namespace opserve

int main(int argc, char** argv) {
  const absl::StatusOr<opserve::Client> client =
      argc == 2 ? opserve::Client::Connect(argv[1])
                : absl::InvalidArgumentError("usage: checked_load ADDRESS[,ADDRESS...]");
  if (!client.ok()) {
    std::cerr << client.status().message() << "\n";
    return 2;
  }
  opserve::Load load(*client);
  opserve::RunUntilInputEnds(load);
  std::cout << load.calls() << " calls, " << load.failures() << " failed\n";
  return load.failures() == 0 ? 0 : 1;
}
