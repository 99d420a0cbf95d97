#include "sdk/check/op_checker.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "sdk/check/comparison.h"
#include "sdk/check/trial.h"
#include "sdk/check/variations.h"

namespace opserve::cli {
namespace {

// As floats of any width these are ordinary numbers, so that one which is added in shows. No real
// bool is either.
constexpr std::byte kFill{0x3A};
constexpr std::byte kOtherFill{0xC5};
constexpr std::byte kCanary{0x3D};
constexpr std::byte kOtherCanary{0xC2};
constexpr Conditions kUsual = {{.against_end = true, .canary = kCanary, .fill = kFill}};

// Each costs a process, and more would most likely have the same causes.
constexpr int kMostCrashesPerDType = 4;
constexpr int kMostCrashesPerVariation = 2;
// A large attribute or value may ask for any amount.
constexpr size_t kMostBytesOfAVariation = size_t{4} << 20;

bool HasEmptyInput(const Case& tried) {
  return std::ranges::any_of(tried.call.inputs,
                             [](const Tensor& input) { return input.data.size() == 0; });
}

// A kernel that handles only the first element or two passes on less.
bool IsSubstantial(const Case& tried, const std::vector<Tensor>& outputs) {
  const auto has_several = [](const Tensor& each) {
    return each.data.size() >= 3 * SizeOf(each.dtype);
  };
  const std::vector<Tensor>& inputs = tried.call.inputs;
  return !HasEmptyInput(tried) && (inputs.empty() || has_several(inputs.front()) ||
                                   std::ranges::any_of(outputs, has_several));
}

// Such an operator is meant to leave the bytes as they are.
bool Reinterprets(const std::string& op_type) {
  const std::string name = absl::AsciiStrToLower(op_type);
  return std::ranges::any_of(std::array{"bitcast", "reinterpret", "view"},
                             [&](const char* word) { return absl::StrContains(name, word); });
}

class Checker {
 public:
  Checker(const IsolatedOp& op, WorkerPool& pool) : op_(op), pool_(pool) {
    report_.op_type = op.prototype().op_type;
  }

  OpReport Check(const std::vector<Case>& cases, CaseSource source) && {
    const bool is_users = source == CaseSource::kUser;
    for (const Case& tried : cases) {
      if (!is_users && IsPointless(tried)) continue;
      ++report_.cases_tried;
      if (!Examine(tried) && is_users && !tried.must_be_refused) {
        Note(tried, {kind::kRefused, tried.name, "the call is refused: " + refusals_[tried.name]});
      }
    }
    if (source == CaseSource::kGenerated) Vary(cases);
    if (!is_users) JudgeRefusals(cases);
    if (report_.sightings.empty() && (is_users ? report_.cases_run == 0 : !has_substance_)) {
      report_.why_unchecked = WhyUnchecked(cases, is_users);
    }
    return std::move(report_);
  }

 private:
  bool IsPointless(const Case& tried) {
    return has_hung_ || crashes_[tried.dtype] >= kMostCrashesPerDType ||
           crashes_by_variation_[tried.variation] >= kMostCrashesPerVariation ||
           (report_.was_too_slow && tried.may_be_slow);
  }

  std::string WhyUnchecked(const std::vector<Case>& cases, bool is_users) {
    const auto first = std::ranges::find_if(
        cases, [&](const Case& tried) { return refusals_.contains(tried.name); });
    const std::string example =
        first == cases.end() ? "" : "; the first refusal: " + refusals_[first->name];
    if (!is_users && !dtypes_run_.empty())
      return "it accepts only cases of one or two elements" + example;
    if (first == cases.end()) return "no case that has data ran";
    return Cat("it refuses every case", is_users ? "" : " that has data", example);
  }

  // For each dtype, a case of each sort that ran: a ragged end, an end at a guard page, and several
  // axes. If none ran, an attribute may be what is missing.
  void Vary(const std::vector<Case>& cases) {
    const bool any_ran = has_substance_;
    std::set<std::tuple<DType, bool, bool>> sorts;
    const bool has_floats = std::ranges::count(cases, DType::kFloat, &Case::dtype) > 0;
    for (const Case& base : cases) {
      if (base.may_be_slow || HasEmptyInput(base)) continue;
      if (any_ran) {
        const bool is_even = base.plan.starts_with("even");
        const bool has_axes = !base.call.inputs.empty() && base.call.inputs[0].shape.size() > 1;
        if (!substantial_outputs_.contains(base.name) ||
            !sorts.emplace(base.dtype, is_even, has_axes && !is_even).second) {
          continue;
        }
      } else if (base.dtype != (has_floats ? DType::kFloat : cases.front().dtype)) {
        continue;
      }
      for (const Case& varied : VariationsOf(op_.prototype(), base)) {
        if (IsPointless(varied) || (!any_ran && varied.has_extreme_values)) continue;
        ++report_.cases_tried;
        Examine(varied);
      }
    }
  }

  void CompareWithBase(const Case& varied, const Trial& trial) {
    const auto base = substantial_outputs_.find(varied.base);
    if (base == substantial_outputs_.end() || Reinterprets(report_.op_type)) return;
    companion_ = varied.base;
    for (Finding& found : FindIgnoredDTypes(trial.outputs, base->second))
      Note(varied, std::move(found));
    companion_.clear();
  }

  // Returns false if the call is refused.
  bool Examine(const Case& tried) {
    const Trial usual = Try(tried, kUsual);
    if (!usual.status.ok() && usual.findings.empty()) {
      refusals_.emplace(tried.name, Cause(usual.status));
      return false;
    }
    ++report_.cases_run;
    // Kernels often return before they look at the dtype of an empty tensor.
    if (!HasEmptyInput(tried)) dtypes_run_.insert(tried.dtype);
    if (!usual.status.ok()) return true;
    if (!HasEmptyInput(tried)) names_by_plan_run_.emplace(tried.plan, tried.name);
    if (IsSubstantial(tried, usual.outputs)) {
      has_substance_ = true;
      if (!tried.plan.empty() && !tried.may_be_slow)
        substantial_outputs_[tried.name] = usual.outputs;
    }
    CompareWithBase(tried, usual);
    if (tried.must_be_refused) {
      Note(tried, {kind::kWrongResult, tried.name, "the call is not refused"});
    }
    for (Finding& wrong : FindWrongResults(tried, usual.outputs)) Note(tried, std::move(wrong));
    VaryConditions(tried, usual);
    return true;
  }

  Trial Try(const Case& tried, Conditions conditions) {
    const bool is_varied = !tried.variation.empty();
    if (is_varied) conditions.layout.most_bytes = kMostBytesOfAVariation;
    Trial trial = RunTrial(op_, tried.call, conditions, pool_);
    if (trial.lost_worker)
      ++(is_varied ? crashes_by_variation_[tried.variation] : crashes_[tried.dtype]);
    for (Finding finding : trial.findings) {
      // A sound kernel may well be quadratic, or count up to a value. None should wait on a NaN.
      if (finding.kind == kind::kHang && tried.may_be_slow && conditions.threads == 1) {
        report_.was_too_slow = true;
        continue;
      }
      has_hung_ |= finding.kind == kind::kHang;
      if (conditions.threads > 1) finding.text += Cat(", ", Manner(conditions, trial));
      Note(tried, std::move(finding));
    }
    return trial;
  }

  static std::string Manner(const Conditions& conditions, const Trial& trial) {
    if (conditions.range_count > 0)
      return Cat("when ParallelFor makes ", conditions.range_count, " ranges");
    return trial.blocks > 1 ? Cat("in ", trial.blocks, " blocks")
                            : Cat("on ", conditions.threads, " threads");
  }

  // Changes one thing at a time, so that a different result has one explanation.
  void VaryConditions(const Case& tried, const Trial& usual) {
    Likeness likeness = Likeness::kSameBits;
    const auto difference = [&](const Trial& other) -> std::optional<std::string> {
      if (other.status.ok()) return FindDifference(other.outputs, usual.outputs, likeness);
      if (other.findings.empty()) return Cat("the call fails: ", Cause(other.status));
      return std::nullopt;
    };
    // Once it has been seen to vary, agreement is chance.
    if (difference(Try(tried, kUsual))) report_.is_repeatable = false;
    const auto compare = [&](const Trial& other, std::string_view found, const std::string& text) {
      const std::optional<std::string> differs = difference(other);
      if (differs && IsRepeatable(tried, usual))
        Note(tried, {found, "", Cat(text, ": ", *differs)});
    };

    Conditions refilled = kUsual;
    refilled.layout.fill = kOtherFill;
    if (const Trial other = Try(tried, refilled); other.status.ok()) {
      const std::vector<Finding> unwritten =
          FindUnwritten(usual.outputs, kFill, other.outputs, kOtherFill, report_.is_repeatable);
      for (const Finding& finding : unwritten) Note(tried, finding);
      if (unwritten.empty()) {
        compare(other, kind::kUnwritten, "the result depends on what the outputs held before");
      }
    }
    const Conditions moved = {{.against_end = false, .canary = kOtherCanary, .fill = kFill}};
    compare(Try(tried, moved), kind::kOutOfBounds,
            "the result depends on the bytes next to a tensor");
    for (const int count : {2, 3, 7}) {
      const Conditions split = {kUsual.layout, count, count};
      const Trial other = Try(tried, split);
      compare(other, kind::kBlockDependent, Cat("the result changes ", Manner(split, other)));
      if (other.lost_worker) return;
    }
    // A device takes the size of ranges as a hint. Where sums overflow, their order decides all.
    if (tried.has_extreme_values) return;
    likeness = Likeness::kSumsInAnotherOrder;
    const Conditions cut = {.layout = kUsual.layout, .threads = 3, .range_count = 3};
    const Trial other = Try(tried, cut);
    compare(other, kind::kBlockDependent, Cat("the result changes ", Manner(cut, other)));
  }

  // A random result with few possible values may have come twice by chance.
  bool IsRepeatable(const Case& tried, const Trial& usual) {
    constexpr int kRepeats = 8;
    for (int i = 0; i < kRepeats && report_.is_repeatable && !has_hung_; ++i) {
      const Trial again = Try(tried, kUsual);
      if (again.status.ok() && FindDifference(again.outputs, usual.outputs))
        report_.is_repeatable = false;
    }
    return report_.is_repeatable;
  }

  // Looks for dtypes that are refused in a shape which another dtype is not.
  void JudgeRefusals(const std::vector<Case>& cases) {
    DTypeSet refused;
    const Case* first = nullptr;
    for (const Case& tried : cases) {
      const auto accepted = names_by_plan_run_.find(tried.plan);
      if (accepted == names_by_plan_run_.end() || !refusals_.contains(tried.name) ||
          !dtypes_run_.insert(tried.dtype).second) {
        continue;
      }
      companion_ = accepted->second;
      const auto is_accepted = [&](const OpCall& mix) {
        return Examine({tried.name, mix, tried.dtype, tried.plan});
      };
      if (std::ranges::any_of(tried.mix_dtypes(), is_accepted)) continue;
      refused.Insert(tried.dtype);
      if (first == nullptr) first = &tried;
    }
    if (first == nullptr) return;
    companion_ = names_by_plan_run_[first->plan];
    Note(*first,
         {kind::kRefused, "",
          Cat("the prototype declares ", refused.ToString(), ", but: ", refusals_[first->name])});
  }

  std::string Cause(const absl::Status& status) const {
    return std::string(absl::StripPrefix(status.message(), report_.op_type + ": "));
  }

  void Note(const Case& tried, Finding finding) {
    const auto known = std::ranges::find_if(report_.sightings, [&](const Sighting& sighting) {
      return sighting.finding.kind == finding.kind && sighting.finding.subject == finding.subject;
    });
    if (known != report_.sightings.end()) {
      std::vector<std::string>& names = known->case_names;
      if (names.front() != tried.name && names.back() != tried.name) names.push_back(tried.name);
      // A case that can show the line at fault makes the better example.
      if (!known->finding.backtrace.empty() || finding.backtrace.empty()) return;
      if (names.front() != tried.name) std::swap(names.front(), names.back());
      known->finding = std::move(finding);
      known->example = tried;
      known->companion = companion_;
    } else {
      report_.sightings.push_back({std::move(finding), tried, {tried.name}, companion_});
    }
  }

  const IsolatedOp& op_;
  WorkerPool& pool_;
  OpReport report_;
  std::map<std::string, std::string> refusals_;  // By the case's name.
  std::set<DType> dtypes_run_;
  std::map<std::string, std::string> names_by_plan_run_;
  std::string companion_;
  std::map<DType, int> crashes_;
  std::map<std::string, int> crashes_by_variation_;
  std::map<std::string, std::vector<Tensor>> substantial_outputs_;  // By the case's name.
  bool has_substance_ = false;
  bool has_hung_ = false;
};

}  // namespace

OpReport CheckOp(const IsolatedOp& op, const std::vector<Case>& cases, CaseSource source,
                 WorkerPool& pool) {
  return Checker(op, pool).Check(cases, source);
}

}  // namespace opserve::cli
