#include "reader/output/text/table.h"

#include <catch2/catch_test_macros.hpp>
#include <sstream>

namespace vramshim {
namespace {

TEST_CASE("A column that is not shown takes no room, and notes follow the last one that is") {
  std::ostringstream text;
  TextWriter out(text, false);
  Table table({Right("Attempt", false), Right("Size"), Left("Name"), Left("What", false)});
  table.Add({"1", "10 MiB", "head", "parameters"});
  table.AddNote("float32");
  table.Add({"2", "..."});
  table.Write(out, 0);
  CHECK(text.str() ==
        "  Size  Name\n"
        "10 MiB  head\n"
        "          float32\n"
        "   ...\n");
}

}  // namespace
}  // namespace vramshim
