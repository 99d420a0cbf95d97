// Codes of a few bits that are packed into words, and GGUF's blocks of quantized weights.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/text/text.h"
#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// 1, radix, radix^2...
Val PlaceValues(Builder& builder, int64_t radix, int64_t count, DType dtype) {
  Integers powers(count, 1);
  for (int64_t i = 1; i < count; ++i) powers[i] = powers[i - 1] * radix;
  return Cast(builder.Constant(Ints(powers)), dtype);
}

// Each number of the last axis becomes `count` uint8 digits, the lowest first.
Val SplitIntoDigits(Val x, int64_t radix, int64_t count) {
  if (count == 1) return Cast(x, DType::kUint8);
  const Val places = PlaceValues(x.builder(), radix, count, x.dtype());
  const Val digits = Apply(
      "FloorMod", {Apply("FloorDiv", {Unsqueeze(x, {-1}), places}), static_cast<double>(radix)});
  return ReshapeJoined(Cast(digits, DType::kUint8), {ShapeOf(x, 0, -1), DimOf(x, -1) * Int(count)});
}

// The reverse. Zeros fill up the last number.
Val JoinDigits(Val digits, int64_t radix, int64_t count, DType dtype) {
  const Val missing = Apply("FloorMod", {-DimOf(digits, -1), Int(count)});
  const Val numbers = Apply("FloorDiv", {DimOf(digits, -1) + missing, Int(count)});
  const Val pads = Concat({Ints(Integers(2 * digits.rank() - 1)), missing});
  const Val groups = ReshapeJoined(Apply("PadV3", {digits, pads}),
                                   {ShapeOf(digits, 0, -1), numbers, Ints({count})});
  return Reduce("ReduceSum",
                Cast(groups, dtype) * PlaceValues(digits.builder(), radix, count, dtype), {-1},
                /*keeps_dims=*/false);
}

// Each group of codes is one number in base `radix`, which takes `bits` bits.
struct CodeGroups {
  explicit CodeGroups(OnnxNode& n) {
    if (n.Has("bits")) {
      bits = n.Int("bits");
      if (bits < 1 || bits > 8) Refuse("\"bits\" is ", bits, "; use 1 to 8");
      if (n.Has("radix") || n.Has("group_size")) Refuse("give \"bits\" or \"radix\", not both");
      radix = int64_t{1} << bits;
      return;
    }
    radix = n.Int("radix");
    size = n.Int("group_size");
    if (radix < 2 || radix > 256) Refuse("\"radix\" is ", radix, "; use 2 to 256");
    if (size < 1) Refuse("\"group_size\" is ", size, "; use 1 or more");
    int64_t numbers = 1;
    for (int64_t i = 0; i < size; ++i) {
      if (numbers > INT64_MAX / radix) Refuse("a group of ", size, " codes does not fit an int64");
      numbers *= radix;
    }
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
  }

  DType dtype() const { return bits <= 8 ? DType::kUint8 : DType::kInt64; }

  int64_t radix = 0;
  int64_t size = 1;
  int64_t bits = 0;
};

int64_t BitsOfPackedWord(DType dtype) {
  if (dtype == DType::kUint8) return 8;
  if (dtype == DType::kUint32) return 32;
  Refuse("its words are ", DTypeName(dtype), "; use uint8 or uint32");
}

Outputs LowerPack(OnnxNode& n) {
  const CodeGroups groups(n);
  const DType dtype = n.Type("output_type", DType::kUint8);
  const int64_t axis = n.Int("axis", -1);
  n.Promise(0, dtype, std::nullopt);
  if (n.input(0).dtype() != DType::kUint8) Refuse("its codes must be uint8");
  const Val numbers =
      JoinDigits(MoveAxis(n.input(0), axis, -1), groups.radix, groups.size, groups.dtype());
  const Val bits = SplitIntoDigits(numbers, 2, groups.bits);
  return MoveAxis(JoinDigits(bits, 2, BitsOfPackedWord(dtype), dtype), -1, axis);
}

Outputs LowerUnpack(OnnxNode& n) {
  constexpr int64_t kMostCodes = int64_t{1} << 48;
  const CodeGroups groups(n);
  const int64_t axis = n.Int("axis", -1);
  n.Promise(0, DType::kUint8, std::nullopt);
  const Val words = MoveAxis(n.input(0), axis, -1);
  const Integers count = n.IntsOf(1);
  if (count.size() != 1 || count[0] < 0 || count[0] > kMostCodes) {
    Refuse("its count must be one number from 0 to ", kMostCodes);
  }
  const int64_t word_bits = BitsOfPackedWord(words.dtype());
  const int64_t used_bits = (count[0] + groups.size - 1) / groups.size * groups.bits;
  if (const int64_t wanted = (used_bits + word_bits - 1) / word_bits; words.dim(-1) != wanted) {
    Refuse(count[0], " codes take ", wanted, " words, but it has ", words.dim(-1));
  }
  const Val bits = SliceAt(SplitIntoDigits(words, 2, word_bits), -1, 0, used_bits);
  const Val numbers = JoinDigits(bits, 2, groups.bits, groups.dtype());
  const Val codes = SliceAt(SplitIntoDigits(numbers, groups.radix, groups.size), -1, 0, count[0]);
  return MoveAxis(codes, -1, axis);
}

// Reads the same field of all blocks. Each result is float32, with a row for each block.
class GgufBlocks {
 public:
  explicit GgufBlocks(Val bytes) : bytes_(bytes) {}

  // Codes of `bits` bits. Each `run` bytes give first their lowest codes, then the next, and so on.
  Val Codes(int64_t begin, int64_t end, int64_t bits, int64_t run) const {
    const Val runs = Reshape(Bytes(begin, end), Ints({-1, 1, run}));
    const Val places = PlaceValues(runs.builder(), int64_t{1} << bits, 8 / bits, DType::kUint8);
    const Val shifted = Apply("FloorDiv", {runs, Unsqueeze(places, {1})});
    return AsRows(Apply("FloorMod", {shifted, static_cast<double>(int64_t{1} << bits)}));
  }

  Val SignedBytes(int64_t begin, int64_t end) const {
    return AsRows(Cast(Bytes(begin, end), DType::kInt8));
  }

  Val UnsignedBytes(int64_t begin, int64_t end) const { return AsRows(Bytes(begin, end)); }

  Val Half(int64_t at) const {
    static const Tensor every_half = [] {
      std::vector<uint16_t> bits(size_t{1} << 16);
      std::iota(bits.begin(), bits.end(), uint16_t{0});
      return Tensor{.dtype = DType::kFloat16,
                    .shape = {std::ssize(bits)},
                    .data = Buffer::CopyOf(bits.data(), bits.size() * sizeof(uint16_t))};
    }();
    const Val bits = JoinDigits(Bytes(at, at + 2), 256, 2, DType::kInt32);
    return AsRows(Gather(bytes_.builder().Constant(every_half), bits, 0));
  }

  // Repeats each of a block's scales for its share of `count` elements.
  Val Spread(Val scales, int64_t count) const {
    const Tensor shape = Ints({scales.dim(0), scales.dim(1), count / scales.dim(1)});
    return AsRows(Apply("BroadcastTo", {Unsqueeze(scales, {2}), shape}));
  }

 private:
  Val Bytes(int64_t begin, int64_t end) const { return SliceAt(bytes_, 1, begin, end); }
  Val AsRows(Val x) const { return Reshape(Cast(x, DType::kFloat), Ints({bytes_.dim(0), -1})); }

  Val bytes_;
};

Val LookUpCodes(Val codes, const Integers& table) {
  return Gather(Cast(codes.builder().Constant(Ints(table)), DType::kFloat),
                Cast(codes, DType::kInt32), 0);
}

Val NonLinearLevels(Val codes) {
  return LookUpCodes(codes,
                     {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

Val DecodeMxfp4(const GgufBlocks& b) {
  // Twice the values of float4e2m1, and so half the scale.
  const Val doubled =
      LookUpCodes(b.Codes(1, 17, 4, 16), {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
  const Val scale = Apply("Pow", {2, Cast(b.UnsignedBytes(0, 1) - 128, DType::kDouble)});
  return Cast(scale, DType::kFloat) * doubled;
}

// Q4_K and Q5_K have 8 scales and 8 minima of 6 bits. The last four of each have their low bits in
// nibbles, and their high bits on top of the first four.
Val ScaleBySixBits(const GgufBlocks& b, Val codes) {
  const auto factors = [&](int64_t which) {
    const Val first = b.UnsignedBytes(4 + 4 * which, 8 + 4 * which);
    const Val nibbles = SliceAt(b.Codes(12, 16, 4, 4), 1, 4 * which, 4 * which + 4);
    const Val all =
        Concat({Apply("FloorMod", {first, 64}), nibbles + 16 * Apply("FloorDiv", {first, 64})}, 1);
    return b.Spread(b.Half(2 * which) * all, 256);
  };
  return factors(0) * codes - factors(1);
}

Val DecodeQ2K(const GgufBlocks& b) {
  const Val nibbles = b.Codes(0, 16, 4, 16);
  return b.Spread(b.Half(80) * SliceAt(nibbles, 1, 0, 16), 256) * b.Codes(16, 80, 2, 32) -
         b.Spread(b.Half(82) * SliceAt(nibbles, 1, 16), 256);
}

Val DecodeQ3K(const GgufBlocks& b) {
  const Val scales = b.Codes(96, 104, 4, 8) + 16 * b.Codes(104, 108, 2, 4) - 32;
  return b.Spread(b.Half(108) * scales, 256) *
         (b.Codes(32, 96, 2, 32) + 4 * b.Codes(0, 32, 1, 32) - 4);
}

Val DecodeQ6K(const GgufBlocks& b) {
  return b.Spread(b.Half(208) * b.SignedBytes(192, 208), 256) *
         (b.Codes(0, 128, 4, 64) + 16 * b.Codes(128, 192, 2, 32) - 32);
}

Val DecodeIq4Xs(const GgufBlocks& b) {
  const Val scales = b.Codes(4, 8, 4, 1) + 16 * b.Codes(2, 4, 2, 1) - 32;
  return b.Spread(b.Half(0) * scales, 256) * NonLinearLevels(b.Codes(8, 136, 4, 16));
}

// The high bits come first, then the nibbles.
Val FiveBitCodes(const GgufBlocks& b, int64_t at) {
  return 16 * b.Codes(at, at + 4, 1, 1) + b.Codes(at + 4, at + 20, 4, 16);
}

struct GgufFormat {
  std::string_view name;
  int64_t elements;  // Of a block.
  int64_t bytes;
  Val (*decode)(const GgufBlocks&);
};

constexpr GgufFormat kGgufFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](const auto& b) { return b.Half(0) * (2 * b.Codes(2, 18, 1, 1) - 1); }},
    {"gguf:q2_0", 64, 18, [](const auto& b) { return b.Half(0) * (b.Codes(2, 18, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](const auto& b) { return b.Half(0) * (b.Codes(2, 18, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](const auto& b) { return b.Half(0) * b.Codes(4, 20, 4, 16) + b.Half(2); }},
    {"gguf:q5_0", 32, 22, [](const auto& b) { return b.Half(0) * (FiveBitCodes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const auto& b) { return b.Half(0) * FiveBitCodes(b, 4) + b.Half(2); }},
    {"gguf:q8_0", 32, 34, [](const auto& b) { return b.Half(0) * b.SignedBytes(2, 34); }},
    {"gguf:q8_1", 32, 36, [](const auto& b) { return b.Half(0) * b.SignedBytes(4, 36); }},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144,
     [](const auto& b) { return ScaleBySixBits(b, b.Codes(16, 144, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const auto& b) {
       return ScaleBySixBits(b, 16 * b.Codes(16, 48, 1, 32) + b.Codes(48, 176, 4, 32));
     }},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:iq4_nl", 32, 18,
     [](const auto& b) { return b.Half(0) * NonLinearLevels(b.Codes(2, 18, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq2_0", 256, 66, [](const auto& b) { return b.Half(64) * (b.Codes(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, DecodeMxfp4},
};

Outputs LowerDequantizePacked(OnnxNode& n) {
  const std::string name = n.String("format");
  const auto* const format = std::ranges::find(kGgufFormats, name, &GgufFormat::name);
  if (format == std::end(kGgufFormats)) Refuse("the format ", Quote(name), " is not supported");
  const DType dtype = n.Type("output_dtype", DType::kFloat);
  const Integers shape = n.Ints("shape");
  if (shape.empty() || std::ranges::min(shape) < 0 || shape.back() % format->elements != 0) {
    Refuse("\"shape\" must have dims of 0 or more, the last a multiple of ", format->elements);
  }
  n.Promise(0, dtype, shape.size());
  const Val x = n.input(0);
  if (x.dtype() != DType::kUint8 || x.rank() != 1 || x.dim(0) % format->bytes != 0) {
    Refuse("its input must be a uint8 vector of blocks of ", format->bytes, " bytes");
  }
  const Val values =
      x.dim(0) == 0 ? x : format->decode(GgufBlocks(Reshape(x, Ints({-1, format->bytes}))));
  return Reshape(Cast(values, dtype), Ints(shape));
}

}  // namespace

std::vector<Lowering> PackingLowerings() {
  return {
      {"DequantizePacked", 29, LowerDequantizePacked,
       "The formats iq1, iq2 and iq3 in all their forms, q8_k, tq1_0 and nvfp4"},
      {"Pack", 29, LowerPack},
      {"Unpack", 29, LowerUnpack},
  };
}

}  // namespace opserve::onnx
