#include "server/plugins/folder/ini.h"

#include <gmock/gmock.h>

#include "core/status.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> Read(std::string_view text) {
  std::vector<std::string> lines;
  for (const IniEntry& entry : Must(ParseIni(text, "f"))) {
    lines.push_back(Cat(entry.place, " ", entry.section, "|", entry.key, "|", entry.value));
  }
  return lines;
}

TEST(Ini, ReadsEveryLineEnding) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_THAT(Read(Cat("\xEF\xBB\xBF[A]", end, end, "k=v", end, "l=w")),
                ElementsAre("f:3 A|k|v", "f:4 A|l|w"));
  }
}

TEST(Ini, IgnoresSpacesAndComments) {
  EXPECT_THAT(Read("# one\n ; two\n [ A ]# three\n\t k = v w ; four\n  l:\tC#\nm=\nn=a=b:c"),
              ElementsAre("f:4 A|k|v w", "f:5 A|l|C#", "f:6 A|m|", "f:7 A|n|a=b:c"));
}

TEST(Ini, QuotesKeepWhatWouldBeAComment) {
  EXPECT_THAT(Read("[A]\nk = \"a ; b\" ; c\nl = \"a\" or \"b\""),
              ElementsAre("f:2 A|k|a ; b", "f:3 A|l|\"a\" or \"b\""));
}

TEST(Ini, KeepsRepeatsAndLongLines) {
  const std::string value(5000, 'x');
  EXPECT_THAT(Read(Cat("[A]\nk=1\n[B]\nk=2\n[A]\nk=", value)),
              ElementsAre("f:2 A|k|1", "f:4 B|k|2", "f:6 A|k|" + value));
}

TEST(Ini, CitesTheLineThatItCannotRead) {
  EXPECT_THAT(ParseIni("[A]\nwords", "f"), IsInvalid("f:2: \"words\" is neither"));
  EXPECT_THAT(ParseIni("[A\nk=v", "f"), IsInvalid("f:1: \"[A\" is neither"));
  EXPECT_THAT(ParseIni("[A]\n=v", "f"), IsInvalid("f:2"));
  EXPECT_THAT(ParseIni("k=v", "f"), IsInvalid("f:1: \"k=v\" comes before any [section]"));
}

}  // namespace
}  // namespace opserve::testing
