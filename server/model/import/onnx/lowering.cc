#include "server/model/import/onnx/lowering.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/text/element_text.h"
#include "core/text/text.h"

namespace opserve::onnx {
namespace {

Integers IntegersIn(const Tensor& tensor) {
  constexpr int64_t kMostNumbers = int64_t{1} << 20;
  const int64_t count = *ElementCount(tensor.shape);
  if (count > kMostNumbers) Refuse(TypeAndShape(tensor), " is too long a list of settings");
  Integers numbers(count);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const absl::Status status = StoreElement(ElementAt(tensor, i), DType::kInt64,
                                             reinterpret_cast<std::byte*>(&numbers[i]));
    if (!status.ok()) throw ir::Refusal{status};
  }
  return numbers;
}

}  // namespace

Val OnnxNode::input(size_t index) {
  if (!has_input(index)) Refuse("input ", index, " is missing");
  inputs_read_.insert(index);
  return inputs_[index];
}

Vals OnnxNode::inputs() {
  Vals all = {input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

Integers OnnxNode::IntsOf(size_t index) {
  input(index);
  return IntegersIn(site_.ValuesOf(index));
}

void OnnxNode::Promise(size_t output, DType dtype, std::optional<size_t> rank) {
  site_.Promise(output,
                {.dtype = dtype, .shape = rank ? Dims(*rank, kUnknownDim) : Dims{kUnknownRank}});
}

void OnnxNode::PromiseLike(size_t output, Val model) {
  // The model may be a widened input, but outputs have the dtype that came.
  const auto is_model = [&](const Val& input) { return input && input.id() == model.id(); };
  const auto place = static_cast<size_t>(std::ranges::find_if(inputs_, is_model) - inputs_.begin());
  const ir::Value& known = (place < inputs_.size() ? site_.inputs()[place] : model).known();
  Promise(output, known.tensor.dtype,
          known.has_rank() ? std::optional(known.dims.size()) : std::nullopt);
}

template <typename T>
T OnnxNode::Get(const char* name, std::optional<T> otherwise) {
  const auto found = definition_.attrs.find(name);
  if (found == definition_.attrs.end()) {
    if (!otherwise) Refuse("attribute \"", name, "\" is missing");
    return *std::move(otherwise);
  }
  attrs_read_.insert(name);
  if (const T* const value = std::get_if<T>(&found->second)) return *value;
  Refuse("attribute \"", name, "\" must be of type ", AttrTypeName(TypeOf(Attr(T()))),
         ", but is of type ", AttrTypeName(TypeOf(found->second)));
}

int64_t OnnxNode::Int(const char* name, std::optional<int64_t> otherwise) {
  return Get(name, otherwise);
}
float OnnxNode::Float(const char* name, std::optional<float> otherwise) {
  return Get(name, otherwise);
}

std::string OnnxNode::String(const char* name, std::optional<std::string> otherwise) {
  return Get(name, std::move(otherwise));
}

std::string OnnxNode::Choice(const char* name, std::initializer_list<std::string_view> choices) {
  std::string choice = String(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, choice) > 0) return choice;
  const auto quoted = [](std::string* out, std::string_view each) { *out += Quote(each); };
  Refuse("attribute \"", name, "\" is ", Quote(choice), "; use one of ",
         absl::StrJoin(choices, ", ", quoted));
}

DType OnnxNode::Type(const char* name, std::optional<DType> otherwise) {
  if (otherwise && Int(name, 0) == 0) return *otherwise;
  const absl::StatusOr<DType> dtype = DTypeOfNumber(Int(name));
  if (!dtype.ok()) Refuse("attribute \"", name, "\": ", dtype.status().message());
  return *dtype;
}

Tensor OnnxNode::TensorAttr(const char* name) { return Get<Tensor>(name, std::nullopt); }
Integers OnnxNode::Ints(const char* name) { return Get<Integers>(name, Integers()); }

std::vector<float> OnnxNode::Floats(const char* name) {
  return Get<std::vector<float>>(name, std::vector<float>());
}

std::vector<std::string> OnnxNode::Strings(const char* name) {
  return Get<std::vector<std::string>>(name, std::vector<std::string>());
}

std::optional<Integers> OnnxNode::IntsOrInput(const char* name, size_t index, int64_t since) {
  if (opset_ < since) return Has(name) ? std::optional(Ints(name)) : std::nullopt;
  return has_input(index) ? std::optional(IntsOf(index)) : std::nullopt;
}

void OnnxNode::WidenInputs() {
  for (Val& input : inputs_) {
    if (input) input = ir::Widened(input);
  }
}

void OnnxNode::CheckAllWasRead() const {
  for (const auto& [name, value] : definition_.attrs) {
    if (attrs_read_.contains(name)) continue;
    Refuse("attribute ", Quote(name), " is not supported in opset ", opset_);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] && !inputs_read_.contains(i))
      Refuse("input ", i, " is not supported in opset ", opset_);
  }
}

Lower SameAs(std::string_view op_type) {
  return [op_type](OnnxNode& n) -> Outputs {
    const Vals inputs = n.inputs();
    return ir::ApplyAll(op_type, {inputs.begin(), inputs.end()});
  };
}

Lower InFloat32(Lower lower) {
  return [lower = std::move(lower)](OnnxNode& n) {
    const DType given = n.input(0).dtype();
    n.WidenInputs();
    Outputs outputs = lower(n);
    for (Val& output : outputs) {
      const bool was_widened = given != n.input(0).dtype();
      if (output && was_widened && output.dtype() == DType::kFloat)
        output = ir::Cast(output, given);
    }
    return outputs;
  };
}

const std::map<std::string_view, Lowering>& AllLowerings() {
  static const std::map<std::string_view, Lowering> all = [] {
    std::map<std::string_view, Lowering> by_operator;
    for (const auto family :
         {ActivationLowerings, ArithmeticLowerings, AttentionLowerings, ConvolutionLowerings,
          GeneratorLowerings, ImageLowerings, IndexingLowerings, LayoutLowerings, LossLowerings,
          NormalizationLowerings, PackingLowerings, PoolingLowerings, ProductLowerings,
          QuantizationLowerings, RandomLowerings, RecurrentLowerings, ReductionLowerings,
          SignalLowerings}) {
      for (const Lowering& lowering : family()) {
        if (!by_operator.emplace(lowering.op_type, lowering).second)
          throw std::logic_error(Cat(lowering.op_type, " has two lowerings; branch on opset()"));
      }
    }
    return by_operator;
  }();
  return all;
}

}  // namespace opserve::onnx
