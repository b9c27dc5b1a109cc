#include "reader/input/native/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <string_view>

#include "absl/strings/escaping.h"
#include "recorder/file_stamp.h"

namespace vramshim::native {
namespace {

template <typename Visit>
void VisitSections(Elf* elf, Visit visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path) {
  if (struct stat status; stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return nullptr;
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return nullptr;
  elf_version(EV_CURRENT);
  auto file =
      std::make_unique<ElfFile>(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr), descriptor);
  return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() {
  dwarf_end(dwarf_.value_or(nullptr));
  elf_end(elf_);
  close(descriptor_);
}

std::string ElfFile::Identity() const {
  const void* bytes = nullptr;
  if (const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes); size > 0) {
    return absl::BytesToHexString({static_cast<const char*>(bytes), static_cast<size_t>(size)});
  }
  struct stat status;
  return fstat(descriptor_, &status) == 0 ? format::StampOf(status).data() : "";
}

bool ElfFile::HasDebugInfo() const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return false;
  bool found = false;
  VisitSections(elf_, [&](Elf_Scn*, const GElf_Shdr& header) {
    const char* const name = elf_strptr(elf_, names, header.sh_name);
    found |= name != nullptr && header.sh_type != SHT_NOBITS &&
             std::string_view(name).ends_with("debug_info");
  });
  return found;
}

std::optional<ElfFile::DebugLink> ElfFile::FindDebugLink() const {
  GElf_Word checksum = 0;
  const char* const name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  if (name == nullptr) return std::nullopt;
  return DebugLink{name, checksum};
}

uint32_t ElfFile::Checksum() const {
  size_t size = 0;
  const char* const bytes = elf_rawfile(elf_, &size);
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

std::vector<ElfFile::Function> ElfFile::ReadFunctions() const {
  std::vector<Function> functions;
  VisitSections(elf_, [&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
    Elf_Data* const table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* const name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name != nullptr && symbol.st_size > 0) {
        functions.push_back({symbol.st_value, symbol.st_size, name});
      }
    }
  });
  // Of several names for one function the last is used, and globals follow locals.
  std::ranges::stable_sort(functions, {}, &Function::start);
  return functions;
}

const char* ElfFile::FunctionAt(uint64_t address) {
  if (!functions_) functions_ = ReadFunctions();
  const auto after = std::ranges::upper_bound(*functions_, address, {}, &Function::start);
  if (after == functions_->begin()) return nullptr;
  return address - after[-1].start < after[-1].size ? after[-1].name : nullptr;
}

}  // namespace vramshim::native
