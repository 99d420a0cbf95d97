// Graphs from prototypes:
//
//   auto x = op::Data("x");
//   x.update_output_desc_y(TensorDesc(Shape({-1, 3}), FORMAT_ND, DT_FLOAT));
//   auto y = op::Add("y").set_input_x1(x).set_input_x2(x);
//   Graph("double").SetInputs({x}).SetOutputs({y}).SaveToFile("double.json");
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/operator.h"

namespace ge {

// The operators that lead to its outputs, as they are when it is used. Copies share their state.
class OPSERVE_API Graph {
 public:
  Graph();
  explicit Graph(const std::string& name);

  std::string GetName() const;
  graphStatus GetName(AscendString& name) const;

  // Each is an op::Data. They come in this order, unless all have set the attribute `index`.
  Graph& SetInputs(const std::vector<Operator>& inputs);

  // All outputs of each operator, or those with the given indices or name.
  Graph& SetOutputs(const std::vector<Operator>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::string>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs);

  // Writes a graph file, whose name ends in .json, and large constants beside it. A failure
  // leaves an earlier file whole, and says why on standard error.
  graphStatus SaveToFile(const std::string& path) const;

  struct Impl;
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace ge
