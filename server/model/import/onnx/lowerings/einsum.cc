#include "server/model/import/onnx/lowerings/einsum.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/limits.h"
#include "core/text/text.h"

namespace opserve::onnx {
namespace einsum {
namespace {

using namespace ir;

// A character for each axis. The axes of an ellipsis are numbered from the last, as 1, 2...,
// which stays below the letters.
using Labels = std::string;

struct Term {
  bool Has(char label) const { return labels.find(label) != Labels::npos; }
  int64_t AxisOf(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Dim DimAt(char label) const { return value.known().dims.at(AxisOf(label)); }

  Val value;
  Labels labels;
};

struct Equation {
  std::vector<Term> terms;
  Labels output;
};

// One side's text, such as "b...ij".
struct Subscripts {
  explicit Subscripts(const std::string& text) : letters(text), ellipsis(text.find("...")) {
    if (has_ellipsis()) letters.erase(ellipsis, 3);
    if (!std::ranges::all_of(letters, absl::ascii_isalpha)) {
      Refuse("the term ", Quote(text), " of its equation must be letters, and at most one \"...\"");
    }
  }

  bool has_ellipsis() const { return ellipsis != std::string::npos; }

  Labels Spelled(int64_t ellipsis_rank) const {
    Labels labels = letters;
    for (char label = 1; has_ellipsis() && label <= ellipsis_rank; ++label) {
      labels.insert(ellipsis, 1, label);
    }
    return labels;
  }

  std::string letters;
  size_t ellipsis;
};

Equation Parse(std::string text, const Vals& operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  if (const int64_t count = std::ranges::count(left, ',') + 1; count != std::ssize(operands)) {
    Refuse("its equation has ", count, " terms, but it has ", operands.size(), " inputs");
  }
  Equation equation;
  std::map<char, int64_t> counts;
  int64_t ellipsis_rank = 0;
  for (const std::string& term : std::vector<std::string>(absl::StrSplit(left, ','))) {
    const Subscripts subscripts(term);
    const Val operand = operands[equation.terms.size()];
    const int64_t spare = operand.rank() - std::ssize(subscripts.letters);
    if (spare < 0 || (spare > 0 && !subscripts.has_ellipsis())) {
      Refuse("the term ", Quote(term), " does not fit an input with ", operand.rank(), " axes");
    }
    ellipsis_rank = std::max(ellipsis_rank, spare);
    for (const char letter : subscripts.letters) ++counts[letter];
    equation.terms.push_back({operand, subscripts.Spelled(spare)});
  }

  std::string implicit = "...";
  for (const auto& [letter, count] : counts) {
    if (count == 1) implicit += letter;
  }
  const Subscripts output(arrow == std::string::npos ? implicit : text.substr(arrow + 2));
  for (const char letter : output.letters) {
    if (counts.erase(letter) == 0) {
      Refuse("the output's ", Quote({&letter, 1}), " is repeated, or is in none of the inputs");
    }
  }
  equation.output = output.Spelled(ellipsis_rank);
  return equation;
}

// `labels` has each of the term's once.
Val Arranged(const Term& term, const Labels& labels) {
  Integers order;
  order.reserve(labels.size());
  for (const char label : labels) order.push_back(term.AxisOf(label));
  return Transpose(term.value, order);
}

// With `count` axes from `first` on as one.
Val Merged(Val x, size_t first, size_t count) {
  const auto begin = static_cast<int64_t>(first);
  const auto end = static_cast<int64_t>(first + count);
  if (count <= 1) return count == 1 ? x : Unsqueeze(x, {begin});
  return ReshapeJoined(x,
                       {ShapeOf(x, 0, begin), ProductOf(ShapeOf(x, begin, end)), ShapeOf(x, end)});
}

// Leaves each label once. Asks for the dims if one is repeated.
Term Diagonals(Term term) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis > 0; --axis) {
    const int64_t first = term.AxisOf(term.labels[axis]);
    if (first == axis) continue;
    const Integers dims = term.value.dims();
    if (dims[first] != dims[axis]) {
      Refuse("a repeated letter stands for axes of sizes ", dims[first], " and ", dims[axis]);
    }
    const Val squares = Merged(MoveAxis(term.value, axis, first + 1), first, 2);
    term.value = SliceAt(squares, first, 0, INT64_MAX, dims[axis] + 1);
    term.labels.erase(axis, 1);
  }
  return term;
}

// Sums over the labels that are not among `needed`.
Term Summed(const Term& term, const Labels& needed) {
  Integers axes;
  Labels kept;
  for (const char label : term.labels) {
    if (needed.find(label) == Labels::npos) {
      axes.push_back(term.AxisOf(label));
    } else {
      kept += label;
    }
  }
  return axes.empty() ? term : Term{Reduce("ReduceSum", term.value, axes, false), kept};
}

// A product does not broadcast the axes that it sums over. This also refuses sizes that differ.
Val Stretched(const Term& term, const Term& other, const Labels& summed) {
  std::vector<Operand> shape(term.labels.size(), Ints({1}));
  bool may_grow = false;
  for (const char label : summed) {
    const Dim own = term.DimAt(label);
    const Dim theirs = other.DimAt(label);
    if (own == theirs || theirs == Dim(1) || (own.number() > 1 && !theirs.number())) continue;
    shape[term.AxisOf(label)] = DimOf(other.value, other.AxisOf(label));
    may_grow = true;
  }
  return may_grow ? Apply("Expand", {term.value, Concat(shape)}) : term.value;
}

// Sums over the labels that both have, unless they are among `needed`.
Term Product(Term a, Term b, const Labels& needed) {
  Labels batch;
  Labels summed;
  Labels rows;
  Labels columns;
  for (const char label : a.labels) {
    (!b.Has(label) ? rows : needed.find(label) == Labels::npos ? summed : batch) += label;
  }
  for (const char label : b.labels) {
    if (!a.Has(label)) columns += label;
  }
  const Labels labels = batch + rows + columns;
  const int64_t first_row = std::ssize(batch);
  const int64_t first_column = first_row + std::ssize(rows);
  if (summed.empty()) {
    return {Unsqueeze(Arranged(a, batch + rows), Sequence(first_column, std::ssize(labels))) *
                Unsqueeze(Arranged(b, batch + columns), Sequence(first_row, first_column)),
            labels};
  }

  a.value = Stretched(a, b, summed);
  b.value = Stretched(b, a, summed);
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    const Val arranged = Arranged(term, batch + down + across);
    return Merged(Merged(arranged, batch.size(), down.size()), batch.size() + 1, across.size());
  };
  // The product's own transpositions cost nothing.
  const bool transposes_a = a.labels == batch + summed + rows;
  const bool transposes_b = b.labels == batch + columns + summed;
  const Val left = transposes_a ? matrices(a, summed, rows) : matrices(a, rows, summed);
  const Val right = transposes_b ? matrices(b, columns, summed) : matrices(b, summed, columns);
  // The built-in widens int8.
  const Val product = Cast(MatMul(left, right, transposes_a, transposes_b), a.value.dtype());
  if (rows.size() == 1 && columns.size() == 1) return {product, labels};

  std::vector<Operand> shape = {ShapeOf(product, 0, first_row)};
  shape.reserve(1 + rows.size() + columns.size());
  for (const char label : rows + columns) {
    const Term& source = a.Has(label) ? a : b;
    shape.emplace_back(DimOf(source.value, source.AxisOf(label)));
  }
  return {ReshapeJoined(product, shape), labels};
}

Val Evaluate(const Equation& equation) {
  std::map<char, size_t> last_terms;
  for (size_t i = 0; i < equation.terms.size(); ++i) {
    for (const char label : equation.terms[i].labels) last_terms[label] = i;
  }
  Term result;
  for (size_t i = 0; i < equation.terms.size(); ++i) {
    Labels needed = equation.output;
    for (const auto& [label, last] : last_terms) {
      if (last > i) needed += label;
    }
    const Term next = Summed(Diagonals(equation.terms[i]), needed + result.labels);
    result = i == 0 ? next : Product(result, next, needed);
  }
  return Arranged(result, equation.output);
}

}  // namespace
}  // namespace einsum

Outputs LowerEinsum(OnnxNode& n) {
  const DType dtype = n.input(0).dtype();
  n.Promise(0, dtype, std::nullopt);
  n.WidenInputs();
  const einsum::Equation equation = einsum::Parse(n.String("equation"), n.inputs());
  if (equation.output.size() > limits::kMaxRank) Refuse("its output has too many axes");
  n.Promise(0, dtype, equation.output.size());
  return ir::Cast(einsum::Evaluate(equation), dtype);
}

}  // namespace opserve::onnx
