// The lines and inlined calls of an ElfFile, from DWARF.
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <initializer_list>
#include <optional>

#include "absl/strings/str_cat.h"
#include "reader/input/native/elf_file.h"
#include "reader/input/native/function_name.h"

namespace vramshim::native {
namespace {

constexpr int kMaxNesting = 256;

const char* TextOf(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

std::optional<Dwarf_Word> NumberOf(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

std::string NameOf(Dwarf_Die& function) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* const text = TextOf(function, name)) return FunctionName(text);
  }
  return "";
}

// Clang writes no index of addresses.
std::optional<Dwarf_Die> FindUnit(Dwarf* dwarf, uint64_t address) {
  Dwarf_Die unit;
  if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return unit;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) == 1) return unit;
  }
  return std::nullopt;
}

// Adds the functions that hold the address, innermost first. A lambda's code lies outside that of
// the function in which it is described, so entries that do not hold it are searched too.
bool FindFunctions(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& found) {
  Dwarf_Die entry;
  if (depth == kMaxNesting || dwarf_child(&parent, &entry) != 0) return false;
  do {
    const int tag = dwarf_tag(&entry);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    const bool holds = is_function && dwarf_haspc(&entry, address) == 1;
    if (!holds && tag == DW_TAG_inlined_subroutine) continue;
    const bool is_within = FindFunctions(entry, address, depth + 1, found);
    if (holds) found.push_back(entry);
    if (holds || is_within) return true;
  } while (dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

Location PlaceIn(Dwarf_Die& unit, const char* file, uint64_t line) {
  if (file == nullptr || line == 0) return {};
  const char* const folder = *file == '/' ? nullptr : TextOf(unit, DW_AT_comp_dir);
  return {.file = folder != nullptr && *folder == '/' ? absl::StrCat(folder, "/", file) : file,
          .line = static_cast<uint32_t>(line)};
}

Location PlaceOfCall(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = NumberOf(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return PlaceIn(unit, dwarf_filesrc(files, *file, nullptr, nullptr),
                 NumberOf(inlined, DW_AT_call_line).value_or(0));
}

}  // namespace

std::vector<Location> ElfFile::LocationsAt(uint64_t address) {
  if (!dwarf_) dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  std::optional<Dwarf_Die> unit = *dwarf_ != nullptr ? FindUnit(*dwarf_, address) : std::nullopt;
  if (!unit) return {};
  Dwarf_Line* const row = dwarf_getsrc_die(&*unit, address);
  int line = 0;
  dwarf_lineno(row, &line);
  std::vector<Location> locations = {PlaceIn(*unit, dwarf_linesrc(row, nullptr, nullptr), line)};
  std::vector<Dwarf_Die> functions;
  FindFunctions(*unit, address, 0, functions);
  for (Dwarf_Die& function : functions) {
    locations.back().function = NameOf(function);
    if (dwarf_tag(&function) != DW_TAG_inlined_subroutine) break;
    locations.push_back(PlaceOfCall(*unit, function));
  }
  return locations;
}

}  // namespace vramshim::native
