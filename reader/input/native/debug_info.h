// Lines and inlined calls, from DWARF.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/input/native/elf_file.h"
#include "reader/input/native/symbolizer.h"

struct Dwarf;

namespace vramshim::native {

class DebugInfo {
 public:
  // The file must outlive it, and need not have any.
  explicit DebugInfo(const ElfFile& file);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // As Symbolizer::Find.
  std::vector<Location> At(uint64_t address) const;

 private:
  Dwarf* dwarf_;
};

}  // namespace vramshim::native
