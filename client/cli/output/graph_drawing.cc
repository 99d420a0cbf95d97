#include "client/cli/output/graph_drawing.h"

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

// A box's number is its place in the list, so that no name has to be an identifier.
struct Drawing {
  struct Box {
    std::string name;
    std::string op_type;  // Empty for a tensor.
  };
  struct Arrow {
    size_t from;
    size_t to;
    std::string label;
  };

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

Drawing LayOut(const Graph& graph, std::span<const Tensor> inputs, const GraphShapes& shapes) {
  Drawing drawing;
  std::map<std::string, Drawing::Arrow> by_reference;  // Without their heads.
  for (const std::span<const Tensor> sources :
       {inputs, std::span(graph.inputs), std::span(graph.constants)}) {
    for (const Tensor& source : sources) {
      const Drawing::Arrow arrow = {drawing.boxes.size(), 0, TypeAndShape(source)};
      if (by_reference.emplace(source.name, arrow).second)
        drawing.boxes.push_back({source.name, ""});
    }
  }
  std::map<std::string, size_t> box_of_node;
  for (const GraphNode& node : graph.nodes) {
    box_of_node[node.name] = drawing.boxes.size();
    drawing.boxes.push_back({node.name, node.op_type});
  }
  for (const Tensor& output : shapes.node_outputs) {
    const size_t colon = output.name.find(':');
    const std::string node = output.name.substr(0, colon);
    const size_t box = box_of_node[node];
    by_reference.emplace(node, Drawing::Arrow{box, 0, TypeAndShape(output)});
    by_reference.emplace(
        output.name,
        Drawing::Arrow{box, 0, Cat(output.name.substr(colon + 1), ": ", TypeAndShape(output))});
  }
  // A model's outputs go by their values' own names.
  for (const Tensor& output : shapes.node_outputs) {
    by_reference.emplace(output.name.substr(output.name.find(':') + 1), by_reference[output.name]);
  }
  const auto point = [&](const std::string& reference, size_t box) {
    const auto found = by_reference.find(reference);
    if (found != by_reference.end()) drawing.arrows.emplace_back(found->second).to = box;
  };
  for (const GraphNode& node : graph.nodes) {
    for (const std::string& input : node.inputs) point(input, box_of_node[node.name]);
  }
  for (const std::string& output : graph.outputs) {
    point(output, drawing.boxes.size());
    drawing.boxes.push_back({output, ""});
  }
  return drawing;
}

// Mermaid reads labels as HTML and Markdown, so all that is not plain becomes an entity.
std::string ForMermaid(const std::string& text) {
  std::string escaped;
  for (const char letter : Printable(text)) {
    const bool is_plain = !absl::ascii_ispunct(letter) ||
                          std::string_view("_.,:?[]").find(letter) != std::string::npos;
    escaped += is_plain ? std::string(1, letter) : Cat("#", int{letter}, ";");
  }
  return escaped;
}

std::string ForDot(const std::string& text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string ToMermaid(const Drawing& drawing) {
  std::string text = "flowchart TD\n";
  for (size_t i = 0; i < drawing.boxes.size(); ++i) {
    const auto& [name, op_type] = drawing.boxes[i];
    text += op_type.empty()
                ? Cat("  n", i, "([\"", ForMermaid(name), "\"])\n")
                : Cat("  n", i, "[\"", ForMermaid(name), "<br>", ForMermaid(op_type), "\"]\n");
  }
  for (const auto& [from, to, label] : drawing.arrows) {
    text += Cat("  n", from, " -->|\"", ForMermaid(label), "\"| n", to, "\n");
  }
  return text;
}

std::string ToDot(const Drawing& drawing) {
  std::string text = "digraph {\n";
  for (size_t i = 0; i < drawing.boxes.size(); ++i) {
    const auto& [name, op_type] = drawing.boxes[i];
    text += Cat("  n", i, " [label=\"", ForDot(name),
                op_type.empty() ? "\"]\n" : Cat("\\n", ForDot(op_type), "\", shape=box]\n"));
  }
  for (const auto& [from, to, label] : drawing.arrows) {
    text += Cat("  n", from, " -> n", to, " [label=\"", ForDot(label), "\"]\n");
  }
  return text + "}\n";
}

}  // namespace

std::string DrawGraph(const Graph& graph, std::span<const Tensor> inputs, const GraphShapes& shapes,
                      DrawingSyntax syntax) {
  const Drawing drawing = LayOut(graph, inputs, shapes);
  return syntax == DrawingSyntax::kDot ? ToDot(drawing) : ToMermaid(drawing);
}

}  // namespace opserve::cli
