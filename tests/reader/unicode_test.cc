#include "reader/output/style/unicode.h"

#include <catch2/catch_test_macros.hpp>

namespace vramshim {

TEST_CASE("Text is as wide as a terminal shows it") {
  CHECK(Width("train.py") == 8);
  CHECK(Width("\u8a13\u7df4.py") == 7);
  CHECK(Width("e\u0301") == 1);
  CHECK(Width("\u2705\u26a1") == 4);        // Emoji that lie among narrow symbols.
  CHECK(Width("\u0e19\u0e35\u0e48") == 1);  // Thai's marks go above their letter.
  CHECK(Width("\u304b\u3099") == 2);        // As macOS spells a file's name.
}

TEST_CASE("Text is cut between characters, and a mark stays with its letter") {
  CHECK(FirstColumns("\u8a13\u7df4", 3) == "\u8a13");
  CHECK(FirstColumns("\u0e19\u0e35\u0e48x", 1) == "\u0e19\u0e35\u0e48");
  CHECK(ShortenMiddle("\u2705\u2705\u2705\u2705\u2705\u2705", 9) == "\u2705...\u2705\u2705");
}

TEST_CASE("Each byte that is not UTF-8 is spelled out") {
  CHECK(Printable("\xc0\xaf") == R"(\xc0\xaf)");                  // Longer than it need be.
  CHECK(Printable("\xed\xa0\x80") == R"(\xed\xa0\x80)");          // A surrogate.
  CHECK(Printable("\xf4\x90\x80\x80") == R"(\xf4\x90\x80\x80)");  // Past the last code.
  CHECK(Printable("a\xe8\xa8") == R"(a\xe8\xa8)");
  CHECK(ValidUtf8("\xff\U0001f600") == "\ufffd\U0001f600");
}

TEST_CASE("So is what a terminal would act on") {
  CHECK(Printable("\x1b[1m\x7f\xc2\x9b\u2028\u00e9") == "\\x1b[1m\\x7f\\x9b\\u2028\u00e9");
}

}  // namespace vramshim
