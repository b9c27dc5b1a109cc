// A binary or a debug file, mapped for reading.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reader/input/native/symbolizer.h"

struct Dwarf;
struct Elf;

namespace vramshim::native {

class ElfFile {
 public:
  struct DebugLink {
    std::string name;
    uint32_t checksum;
  };

  // Null unless it is a regular ELF file: a recording from someone else may name any path.
  static std::unique_ptr<ElfFile> Open(const std::string& path);

  ElfFile(Elf* elf, int descriptor) : elf_(elf), descriptor_(descriptor) {}
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // As the shim records it: the build ID in hex, or else the file's stamp.
  std::string Identity() const;
  bool HasDebugInfo() const;
  std::optional<DebugLink> FindDebugLink() const;
  uint32_t Checksum() const;

  // The symbol that covers the address, or null. Never merely the nearest one, which in a
  // stripped library is some other function.
  const char* FunctionAt(uint64_t address);
  // As Symbolizer::Find, from the debug information alone, which the file need not have.
  std::vector<Location> LocationsAt(uint64_t address);

 private:
  struct Function {
    uint64_t start, size;
    const char* name;
  };

  std::vector<Function> ReadFunctions() const;

  Elf* elf_;
  int descriptor_;
  std::optional<std::vector<Function>> functions_;
  std::optional<Dwarf*> dwarf_;  // Null if there is none.
};

}  // namespace vramshim::native
