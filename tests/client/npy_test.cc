// What NumPy itself writes is tested end to end; these are the files that it does not write.
#include "core/files/npy.h"

#include <string>

#include "core/exec/buffer_pool.h"
#include "core/status.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;

constexpr size_t kDataOffset = 128;

std::string Npy(std::string header, const std::string& data) {
  header.resize(kDataOffset - 10, ' ');
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + data;
}

std::string Npy(const char* descr, const char* shape, const std::string& data) {
  return Npy(Cat("{'descr': '", descr, "', 'fortran_order': False, 'shape': ", shape, "}"), data);
}

Buffer BufferOf(const std::string& bytes) { return Buffer::CopyOf(bytes.data(), bytes.size()); }

absl::StatusOr<Tensor> Parse(const std::string& bytes) {
  return ParseNpy(BufferOf(bytes), HeapAllocator());
}

TEST(NpyTest, SharesDataThatNeedsNoChange) {
  const Buffer file = BufferOf(Npy("<i2", "(2,)", "abcd"));
  BufferPool no_memory(0);
  EXPECT_EQ(Must(ParseNpy(file, no_memory)).data.data(), file.data() + kDataOffset);
}

TEST(NpyTest, CopiesThroughTheAllocator) {
  const Buffer file = BufferOf(Npy(">i2", "(2,)", "abcd"));
  EXPECT_THAT(Values<char>(Must(ParseNpy(file, HeapAllocator()))), ElementsAre('b', 'a', 'd', 'c'));
  BufferPool no_memory(0);
  EXPECT_THAT(ParseNpy(file, no_memory), FailsWith(absl::StatusCode::kResourceExhausted, ""));
}

TEST(NpyTest, AlignsDataThatIsNot) {
  const Buffer shifted = BufferOf("." + Npy("|u1", "(2,)", "ab"));
  const Tensor tensor = Must(ParseNpy(shifted.Slice(1, shifted.size() - 1), HeapAllocator()));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data.data()) % Buffer::kAlignment, 0);
  EXPECT_THAT(Values<char>(tensor), ElementsAre('a', 'b'));
}

TEST(NpyTest, ReadsOtherWritersHeaders) {
  for (const char* header :
       {"{'descr': u'|u1', 'fortran_order': False, 'shape': (1L, 2L), }",
        R"({"shape":(1,2,),"fortran_order":False,"descr":"u1"})",
        " { 'descr' : '=u1' ,\n 'fortran_order' : True , 'shape' : ( 1 , 2 ) }"}) {
    EXPECT_EQ(TypeAndShape(Must(Parse(Npy(header, "ab")))), "uint8[1,2]") << header;
  }
}

TEST(NpyTest, RefusesEveryTruncation) {
  const std::string file = Npy("<i2", "(2,)", "abcd");
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_THAT(Parse(file.substr(0, size)), IsInvalid("truncated")) << size;
  }
}

TEST(NpyTest, RefusesBadHeaders) {
  EXPECT_THAT(Parse(Npy("<f4", "(-1,)", "")), IsInvalid("negative dim"));
  EXPECT_THAT(Parse(Npy("<f4", "(4294967296, 4294967296)", "")), IsInvalid("too many elements"));
  EXPECT_THAT(Parse(Npy("<f4", "(99999999999999999999,)", "")), IsInvalid("malformed at \"999"));
  EXPECT_THAT(Parse(Npy("<f4", "(1 2)", "")), IsInvalid("malformed"));
  EXPECT_THAT(Parse(Npy("", "()", "")), IsInvalid("unsupported type"));
  EXPECT_THAT(Parse(Npy("{'descr': '<f4'}", "")), IsInvalid("lacks"));
  EXPECT_THAT(Parse(Npy("{'descr': '<f4',", "")), IsInvalid("malformed at its end"));
  EXPECT_THAT(Parse(Npy("{'strides': (1,)}", "")), IsInvalid("unknown key \"strides\""));
  EXPECT_THAT(Parse(std::string("\x93NUMPY\x04\x00", 8)), IsInvalid("version 4.0"));
}

TEST(NpyTest, NoDamagedByteYieldsAnInconsistentTensor) {
  const std::string file =
      Npy("{'descr': '>c8', 'fortran_order': True, 'shape': (2, 3), }", std::string(48, 'x'));
  for (size_t at = 0; at < kDataOffset; ++at) {
    for (int byte = 0; byte < 256; ++byte) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(byte);
      const absl::StatusOr<Tensor> tensor = Parse(damaged);
      ASSERT_TRUE(tensor.ok() ? CheckTensor(*tensor).ok()
                              : absl::IsInvalidArgument(tensor.status()))
          << "byte " << at << " set to " << byte;
    }
  }
}

TEST(NpyTest, HasNoHeaderForDTypesThatNumPyLacks) {
  EXPECT_THAT(NpyHeader(DType::kBfloat16, {}), IsInvalid("no dtype for bfloat16"));
  EXPECT_THAT(NpyHeader(DType::kQint8, {}), IsInvalid("no dtype for qint8"));
}

}  // namespace
}  // namespace opserve::testing
