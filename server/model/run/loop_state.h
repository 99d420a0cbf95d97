#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "server/model/run/program.h"

namespace opserve {

// Reads the one bool that an If or a Loop decides by.
absl::StatusOr<bool> ReadCondition(const Tensor& condition);

// A Loop node between the runs of its body.
class LoopState {
 public:
  static absl::StatusOr<LoopState> Begin(const Program::Instruction& loop,
                                         std::vector<Tensor> inputs);

  bool goes_on() const { return condition_ && iteration_ < trips_; }

  std::vector<Tensor> TakeBodyInputs();
  absl::Status TakeBodyOutputs(std::vector<Tensor> outputs, Allocator& allocator);

  // REQUIRES: !goes_on().
  std::vector<Tensor> Finish() &&;

 private:
  // The values of all iterations so far, in memory that doubles.
  struct Stack {
    Tensor item;  // Without data.
    Buffer memory = {};
    size_t used = 0;
  };

  absl::Status Push(const Tensor& item, Stack& stack, Allocator& allocator) const;

  int64_t trips_ = 0;
  int64_t iteration_ = 0;
  bool condition_ = true;
  std::vector<Tensor> carried_;
  std::vector<Tensor> captured_;
  std::vector<Stack> stacks_;
};

}  // namespace opserve
