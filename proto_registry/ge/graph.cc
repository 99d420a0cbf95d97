#include "graph/graph.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "core/status.h"
#include "core/text/text.h"
#include "proto_registry/ge/graph_export.h"
#include "proto_registry/ge/state.h"

namespace ge {

struct Graph::Impl {
  std::string name;
  std::vector<Operator> inputs = {};
  std::vector<Operator::Impl::Link> outputs = {};
};

namespace {

using opserve::Cat;
using opserve::InvalidArgument;
using opserve::PortKind;
using opserve::Quote;
using Link = Operator::Impl::Link;

std::string CiteOperator(const Operator& op) {
  return Cat("operator ", Quote(op.GetName()), " (", op.GetOpType(), ")");
}

const int64_t* IndexOfData(const Operator& data) {
  const opserve::AttrMap& given = data.impl().call.attrs;
  const auto found = given.find("index");
  return found == given.end() ? nullptr : std::get_if<int64_t>(&found->second);
}

opserve::Tensor WithoutData(opserve::Tensor tensor, std::string name) {
  tensor.name = std::move(name);
  tensor.data = {};
  return tensor;
}

class Exporter {
 public:
  absl::StatusOr<opserve::Graph> Run(const Graph::Impl& source) && {
    graph_.description = source.name;
    OPSERVE_RETURN_IF_ERROR(AddInputs(source.inputs));
    if (source.outputs.empty()) return InvalidArgument("it has no outputs; call SetOutputs");
    for (const Link& output : source.outputs) {
      OPSERVE_RETURN_IF_ERROR(AddWithSources(output.source));
      OPSERVE_ASSIGN_OR_RETURN(graph_.outputs.emplace_back(), ReferenceTo(output));
    }
    return std::move(graph_);
  }

 private:
  // Operators that were given no name all have that of their type.
  const std::string& Name(const Operator& op) {
    std::string name = opserve::Printable(op.GetName());
    std::ranges::replace(name, ':', '_');
    while (name.empty() || !taken_.insert(name).second) name += Cat("_", names_.size());
    return names_[&op.impl()] = name;
  }

  absl::Status AddInputs(std::vector<Operator> inputs) {
    if (std::ranges::all_of(inputs, IndexOfData)) {
      std::ranges::sort(inputs, {}, [](const Operator& data) { return *IndexOfData(data); });
    }
    for (const Operator& data : inputs) {
      const Operator::Impl& state = data.impl();
      if (data.GetOpType() != "Data" || state.inputs.size() != 1 || state.outputs.size() != 1 ||
          names_.contains(&state)) {
        return InvalidArgument(CiteOperator(data), ": SetInputs takes each op::Data once");
      }
      const auto& described = state.outputs[0].is_present() ? state.outputs[0] : state.inputs[0];
      graph_.inputs.push_back(WithoutData(described.tensor, Name(data)));
    }
    return absl::OkStatus();
  }

  // Without recursion, since a chain may be long.
  absl::Status AddWithSources(const Operator& last) {
    std::set<const Operator::Impl*> on_path;
    for (std::vector<Operator> path = {last}; !path.empty();) {
      const Operator op = path.back();
      const auto& links = op.impl().links;
      const auto pending = std::ranges::find_if(
          links, [&](const auto& entry) { return !names_.contains(&entry.second.source.impl()); });
      if (pending != links.end()) {
        on_path.insert(&op.impl());
        if (on_path.contains(&pending->second.source.impl())) {
          return InvalidArgument(CiteOperator(op), " is in a cycle");
        }
        path.push_back(pending->second.source);
        continue;
      }
      path.pop_back();
      if (names_.contains(&op.impl())) continue;
      OPSERVE_RETURN_IF_ERROR(opserve::WithContext(CiteOperator(op), Add(op)));
    }
    return absl::OkStatus();
  }

  static bool IsConstant(const Operator& op) {
    return op.GetOpType() == "Const" || op.GetOpType() == "Constant";
  }

  absl::Status Add(const Operator& op) {
    const Operator::Impl& state = op.impl();
    if (op.GetOpType() == "Data") return InvalidArgument("it is not among those of SetInputs");
    if (IsConstant(op)) {
      const auto value = state.call.attrs.find("value");
      const auto* const tensor =
          value == state.call.attrs.end() ? nullptr : std::get_if<opserve::Tensor>(&value->second);
      if (tensor == nullptr) return InvalidArgument("it has no value; call set_attr_value");
      graph_.constants.emplace_back(*tensor).name = Name(op);
      return opserve::CheckTensor(*tensor);
    }
    opserve::GraphNode node = {Name(op), op.GetOpType()};
    node.attrs = state.call.attrs;
    OPSERVE_ASSIGN_OR_RETURN(node.inputs, InputsOf(op.impl()));
    node.outputs = DeclaredOutputsOf(state);
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> InputsOf(Operator::Impl& state) const {
    for (const auto& [name, link] : state.links) {
      if (FindSlot(state.inputs, name) != nullptr) continue;
      return InvalidArgument("it has no input ", Quote(name),
                             "; a dynamic port needs create_dynamic_input first");
    }
    const std::vector<opserve::Port>& ports = state.call.prototype->inputs;
    std::set<ptrdiff_t> dynamic_counts;
    for (uint32_t port = 0; port < ports.size(); ++port) {
      if (ports[port].kind != PortKind::kDynamic) continue;
      dynamic_counts.insert(std::ranges::count(state.inputs, port, &Operator::Impl::Slot::port));
    }
    if (dynamic_counts.size() > 1) {
      return InvalidArgument("its dynamic inputs must have equally many tensors");
    }
    std::vector<std::string> references;
    for (const auto& slot : state.inputs) {
      const auto link = state.links.find(slot.tensor.name);
      references.emplace_back();
      if (link != state.links.end()) {
        OPSERVE_ASSIGN_OR_RETURN(references.back(), ReferenceTo(link->second));
      } else if (ports[slot.port].kind != PortKind::kOptional) {
        return InvalidArgument("input ", Quote(slot.tensor.name), " is not set");
      }
    }
    return references;
  }

  // Programs often set an output's format or dtype beside a shape with no dims, which says nothing.
  static std::vector<opserve::Tensor> DeclaredOutputsOf(const Operator::Impl& state) {
    bool says_any = std::ranges::count(state.call.prototype->outputs, PortKind::kDynamic,
                                       &opserve::Port::kind) > 0;
    std::vector<opserve::Tensor> outputs;
    for (const auto& slot : state.outputs) {
      const bool is_declared = slot.is_present() && !slot.tensor.shape.empty();
      outputs.push_back(is_declared ? WithoutData(slot.tensor, "") : opserve::Tensor());
      says_any |= is_declared;
    }
    if (!says_any) outputs.clear();
    return outputs;
  }

  absl::StatusOr<std::string> ReferenceTo(const Link& link) const {
    Operator::Impl& source = link.source.impl();
    if (!link.output_name.empty() && FindSlot(source.outputs, link.output_name) == nullptr) {
      return InvalidArgument(CiteOperator(link.source), " has no output ", Quote(link.output_name));
    }
    const std::string& name = names_.at(&source);
    const bool is_plain = link.output_name.empty() || source.outputs.size() == 1;
    return is_plain ? name : Cat(name, ":", link.output_name);
  }

  opserve::Graph graph_;
  std::map<const Operator::Impl*, std::string> names_;  // Of those that have been added.
  std::set<std::string> taken_;
};

}  // namespace

absl::StatusOr<opserve::Graph> Export(const Graph& graph) { return Exporter().Run(graph.impl()); }

Graph::Graph() : Graph("") {}
Graph::Graph(const std::string& name) : impl_(std::make_shared<Impl>(Impl{name})) {}

std::string Graph::GetName() const { return impl_->name; }
graphStatus Graph::GetName(AscendString& name) const {
  name = impl_->name.c_str();
  return GRAPH_SUCCESS;
}

Graph& Graph::SetInputs(const std::vector<Operator>& inputs) {
  impl_->inputs = inputs;
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<Operator>& outputs) {
  std::vector<std::pair<Operator, std::vector<size_t>>> all;
  all.reserve(outputs.size());
  for (const Operator& op : outputs) all.emplace_back(op, std::vector<size_t>());
  return SetOutputs(all);
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs) {
  impl_->outputs.clear();
  for (const auto& [op, indices] : outputs) {
    const Operator::Impl::Slots& slots = op.impl().outputs;
    for (size_t i = 0; i < (indices.empty() ? slots.size() : indices.size()); ++i) {
      const size_t index = indices.empty() ? i : indices[i];
      impl_->outputs.push_back({op, index < slots.size() ? slots[index].tensor.name : Cat(index)});
    }
  }
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::string>>& outputs) {
  impl_->outputs.clear();
  for (const auto& [op, name] : outputs) impl_->outputs.push_back({op, name});
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs) {
  impl_->outputs.clear();
  for (const auto& [op, name] : outputs) impl_->outputs.push_back({op, name.GetString()});
  return *this;
}

graphStatus Graph::SaveToFile(const std::string& path) const {
  const absl::StatusOr<opserve::Graph> graph = Export(*this);
  const absl::Status status = graph.ok() ? WriteGraphFile(*graph, path) : graph.status();
  if (status.ok()) return GRAPH_SUCCESS;
  const std::string message = Cat("cannot save ", path, ": ", status.message());
  std::fprintf(stderr, "opserve: %s\n", opserve::Printable(message).c_str());
  return GRAPH_FAILED;
}

}  // namespace ge
