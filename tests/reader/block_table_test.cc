#include "reader/model/block_table.h"

#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>

namespace vramshim {
namespace {

TEST_CASE("the block table agrees with a map through growth and removals") {
  std::mt19937_64 random(1);
  BlockTable table;
  std::map<uint64_t, uint64_t> sizes;
  uint64_t wrong = 0;
  for (uint64_t turn = 1; turn <= 100'000; ++turn) {
    const uint64_t address = random() % (1 + (turn / 20)) * 512;
    const auto known = sizes.find(address);
    const uint64_t size = known == sizes.end() ? 0 : known->second;
    const Block* const found = table.Find(address);
    wrong += (found != nullptr ? found->size : 0) != size ? 1 : 0;
    if (found != nullptr && random() % 4 != 0) {
      table.RemoveFound();
      sizes.erase(address);
    } else {
      Block& block = table.Place(address);
      wrong += block.size != size ? 1 : 0;
      block = {.address = address, .size = sizes[address] = turn};
    }
  }
  CHECK(wrong == 0);
  std::map<uint64_t, uint64_t> listed;
  for (const Block& block : table.All()) listed[block.address] += block.size;
  CHECK(listed == sizes);
}

}  // namespace
}  // namespace vramshim
