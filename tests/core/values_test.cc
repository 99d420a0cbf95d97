// Dtypes, shapes, elements, text and addresses.
#include <Eigen/Core>
#include <bit>
#include <cmath>
#include <random>

#include "core/element.h"
#include "core/shape.h"
#include "core/text/address.h"
#include "core/text/op_log_format.h"
#include "core/text/text.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;

TEST(DType, NamesRoundTripForAllTwenty) {
  const std::vector<DType> all = DTypeSet::All().ToVector();
  EXPECT_EQ(all.size(), 20);
  for (const DType dtype : all) EXPECT_EQ(ParseDType(DTypeName(dtype)), dtype);
  EXPECT_EQ(ParseDType("DT_BF16"), DType::kBfloat16);
  EXPECT_EQ(ParseDType("dt_"), std::nullopt);
  EXPECT_EQ(SizeOf(static_cast<DType>(-7)), 0);
}

TEST(Shape, CountsAreOverflowChecked) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_EQ(Must(ByteSize(DType::kComplex128, Dims{})), 16);
  EXPECT_EQ(Must(ByteSize(DType::kFloat, Dims{kHuge, 0})), 0);
  EXPECT_THAT(ByteSize(DType::kFloat, Dims{0, kHuge, kHuge}), IsInvalid("too many elements"));
  EXPECT_THAT(ByteSize(DType::kDouble, Dims{kHuge << 21}), IsInvalid("too many elements"));
  EXPECT_THAT(ByteSize(DType::kFloat, Dims{-2, -2}), IsInvalid("negative dim"));
  EXPECT_THAT(ByteSize(DType::kFloat, Dims(33, 1)), IsInvalid("rank 33 is above the limit of 32"));
  EXPECT_THAT(CheckPartialShape(Dims{-1, 3}), IsOk());
  EXPECT_THAT(CheckPartialShape(Dims{-2, 3}), IsInvalid("negative dim -2"));
}

template <typename T>
absl::StatusOr<T> Stored(const Element& value, DType dtype) {
  T stored{};
  const absl::Status status = StoreElement(value, dtype, reinterpret_cast<std::byte*>(&stored));
  return status.ok() ? absl::StatusOr<T>(stored) : status;
}

template <typename Narrow>
void ExpectAgreesWithEigen(DType dtype) {
  for (uint32_t wide_bits = 0; wide_bits <= 0xFFFF; ++wide_bits) {
    const auto bits = static_cast<uint16_t>(wide_bits);
    const double want = static_cast<float>(Eigen::numext::bit_cast<Narrow>(bits));
    const Element loaded = LoadElement(dtype, reinterpret_cast<const std::byte*>(&bits));
    ASSERT_THAT(std::get<double>(loaded), ::testing::NanSensitiveDoubleEq(want));
    ASSERT_TRUE(std::isnan(want) || Must(Stored<uint16_t>(want, dtype)) == bits) << bits;
  }
  std::mt19937 random(1);
  for (int i = 0; i < 50000; ++i) {
    const auto value =
        std::bit_cast<float>(static_cast<uint32_t>(random()) & 0xFFFFF000U);  // Many ties.
    if (!std::isfinite(static_cast<float>(Narrow(value)))) continue;
    if (value != 0 && static_cast<float>(Narrow(value)) == 0) {
      ASSERT_THAT(Stored<uint16_t>(double{value}, dtype), IsInvalid("where it would be 0"));
      continue;
    }
    ASSERT_EQ(Must(Stored<uint16_t>(double{value}, dtype)),
              Eigen::numext::bit_cast<uint16_t>(Narrow(value)))
        << value;
  }
}

TEST(Element, NarrowFloatsAgreeWithEigen) {
  ExpectAgreesWithEigen<Eigen::half>(DType::kFloat16);
  ExpectAgreesWithEigen<Eigen::bfloat16>(DType::kBfloat16);
}

TEST(Element, RoundsOnceAndRefusesOtherLosses) {
  // Through float this would first become the tie 1 + 2^-11, and then 1.
  EXPECT_EQ(Must(Stored<uint16_t>(1 + 0x1p-11 + 0x1p-40, DType::kFloat16)), 0x3C01);
  EXPECT_EQ(Must(Stored<double>(0.1, DType::kDouble)), 0.1);
  EXPECT_EQ(Must(Stored<double>(5e-324, DType::kDouble)), 5e-324);
  EXPECT_EQ(Must(Stored<uint64_t>(UINT64_MAX, DType::kUint64)), UINT64_MAX);
  EXPECT_EQ(Must(Stored<int64_t>(INT64_MIN, DType::kInt64)), INT64_MIN);
  EXPECT_EQ(Must(Stored<int8_t>(-128.0, DType::kInt8)), -128);
  EXPECT_THAT(Stored<int8_t>(int64_t{128}, DType::kInt8), IsInvalid("128 does not fit int8"));
  EXPECT_THAT(Stored<uint8_t>(int64_t{-1}, DType::kUint8), IsInvalid("-1 does not fit uint8"));
  EXPECT_THAT(Stored<int32_t>(0.5, DType::kInt32), IsInvalid("0.5 does not fit int32"));
  EXPECT_THAT(Stored<int32_t>(std::nan(""), DType::kInt32), IsInvalid("does not fit"));
  EXPECT_THAT(Stored<uint8_t>(int64_t{2}, DType::kBool), IsInvalid("2 does not fit bool"));
  EXPECT_THAT(Stored<uint16_t>(65520.0, DType::kFloat16), IsInvalid("does not fit float16"));
  EXPECT_THAT(Stored<float>(std::complex(1.0, 2.0), DType::kFloat), IsInvalid("complex"));
}

TEST(Text, PrintableKeepsUtf8AndEscapesTheRest) {
  EXPECT_EQ(Printable("算子 é"), "算子 é");
  EXPECT_EQ(Printable("a\nb\x1b[2J\xff\xc2\x9b\xc0\xaf"), R"(a\nb\x1b[2J\xff\xc2\x9b\xc0\xaf)");
  EXPECT_EQ(Printable("算子算子", 4), "算子...");
  EXPECT_EQ(Quote("a\"b"), R"("a\"b")");
}

TEST(Text, Sizes) {
  EXPECT_EQ(Must(ParseByteSize("512MiB")), 536870912);
  EXPECT_EQ(Must(ParseByteSize(" 1.5 gb")), 1500000000);
  EXPECT_EQ(Must(ParseByteSize("2Gi")), 2147483648);
  EXPECT_EQ(Must(ParseByteSize("4096")), 4096);
  for (const char* bad : {"", "MiB", "-1", "1e99", "12 parsecs", "1i", "99999999999TiB"}) {
    EXPECT_THAT(ParseByteSize(bad), IsInvalid("is not a size")) << bad;
  }
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(3 << 19), "1.5 MiB");
}

TEST(Text, NearestNames) {
  const std::vector<std::string> names = {"Acos", "Add", "Less", "SoftmaxV2"};
  EXPECT_THAT(NearestNames("acos", names), ElementsAre("Acos"));
  EXPECT_THAT(NearestNames("Softmax", names), ElementsAre("SoftmaxV2"));
  EXPECT_THAT(NearestNames(std::string(100000, 'z'), names), ElementsAre());
}

TEST(Address, ParsesAndKnowsWhatIsLocal) {
  for (const char* local : {"127.0.0.1:1", "127.9.9.9:0", "[::1]:5", "localhost:80", "unix:/a b"}) {
    EXPECT_EQ(Must(ParseAddress(local)).ToString(), local);
    EXPECT_TRUE(Must(ParseAddress(local)).IsLocal()) << local;
  }
  for (const char* open : {"0.0.0.0:1", "[::]:1", "127.0.0.1.example:1"}) {
    EXPECT_FALSE(Must(ParseAddress(open)).IsLocal()) << open;
  }
  for (const char* bad : {"", "50051", ":50051", "a:", "a:65536", "::1:5", "http://a:1"}) {
    EXPECT_THAT(ParseAddress(bad), IsInvalid("is not an address")) << bad;
  }
  EXPECT_THAT(ParseAddress("unix:" + std::string(200, 'a')), IsInvalid("1 to 107 bytes"));
}

template <typename... Arguments>
std::string Format(const char* format, const Arguments&... arguments) {
  const std::vector<OpLogArgument> captured = {
      op_log_internal::Capture(arguments, op_log_internal::Rank<4>())...};
  return FormatOpLog(format, captured);
}

TEST(OpLogFormat, FollowsPrintfAndSurvivesMismatches) {
  EXPECT_EQ(Format("%3d|%-4s|%.2f|%llx|%zu|%c|100%%", -7, "ab", 0.125F, 255, size_t{9}, 'q'),
            " -7|ab|0.12|ff|9|q|100%");
  std::array<char, 3> unterminated = {'a', 'b', 'c'};
  EXPECT_EQ(Format("%.3s|%.*s|%*d", unterminated.data(), 2, unterminated.data(), 3, 7),
            "abc|ab|  7");
  EXPECT_EQ(Format("%s and %s", 5), "5 and %s");
  EXPECT_EQ(Format("%lld %f %s", 1.5F, 2, std::string("text")), "1.5 2 text");
  EXPECT_EQ(Format("%d %s", Eigen::half(2.5F), std::vector<int>()), "2.5 ?");
  EXPECT_EQ(Format("%s %n %999999999d %", static_cast<const char*>(nullptr), 1), "(null) %n 1 %");
}

}  // namespace
}  // namespace opserve::testing
