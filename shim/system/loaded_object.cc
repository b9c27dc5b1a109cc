#include "shim/system/loaded_object.h"

#include <algorithm>
#include <cstring>

#include "shim/system/peek.h"

namespace vramshim::shim {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;
// Ends a search through memory that has come to hold something else.
constexpr int kLongestChain = 4096;

struct GnuHashHeader {
  uint32_t bucket_count, first_hashed, filter_words, filter_shift;

  const uint32_t* Buckets(const uint32_t* table) const {
    return table + 4 + (filter_words * (sizeof(ElfW(Addr)) / 4));
  }
};

// Visits copies of an array's elements, until `visit` returns true.
template <typename Element, typename Visit>
void PeekEach(const Element* elements, size_t count, Visit visit) {
  Element copies[512 / sizeof(Element)];
  for (size_t first = 0; first < count; first += std::size(copies)) {
    const size_t wanted = std::min(count - first, std::size(copies)) * sizeof(Element);
    const size_t bytes = PeekBytes(copies, elements + first, wanted);
    if (std::any_of(copies, copies + (bytes / sizeof(Element)), visit) || bytes != wanted) return;
  }
}

// The entry that lies `offset` bytes after another; zero ends such a list.
template <typename To>
const To* Follow(const void* from, uint32_t offset) {
  if (offset == 0) return nullptr;
  return reinterpret_cast<const To*>(static_cast<const char*>(from) + offset);
}

uint32_t GnuHash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = (hash * 33) + static_cast<unsigned char>(*name);
  return hash;
}

uint32_t SysvHash(const char* name) {
  uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = (hash << 4) + static_cast<unsigned char>(*name);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

LoadedObject::LoadedObject(const ListedObject& listed) : listed_(listed) {
  ElfW(Phdr) dynamic{};
  PeekEach(listed.segments, listed.segment_count, [&](const ElfW(Phdr) & segment) {
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
    if (segment.p_type != PT_LOAD) return false;
    start_ = end_ == 0 ? segment.p_vaddr : std::min(start_, segment.p_vaddr);
    end_ = std::max(end_, segment.p_vaddr + segment.p_memsz);
    return false;
  });
  ReadDynamicSection(reinterpret_cast<const ElfW(Dyn)*>(listed.bias + dynamic.p_vaddr),
                     dynamic.p_memsz / sizeof(ElfW(Dyn)));
}

// The kernel leaves holes between the segments of the program and of the loader, and other
// libraries are loaded into those.
bool LoadedObject::Contains(const void* address) const {
  if (!Spans(address)) return false;
  bool found = false;
  PeekEach(listed_.segments, listed_.segment_count, [&](const ElfW(Phdr) & segment) {
    found = segment.p_type == PT_LOAD && Offset(address) - segment.p_vaddr < segment.p_memsz;
    return found;
  });
  return found;
}

void LoadedObject::ReadDynamicSection(const ElfW(Dyn) * entries, size_t count) {
  PeekEach(entries, count, [&](const ElfW(Dyn) & entry) {
    // glibc relocates some of these addresses in place, and musl none.
    const auto locate = [&]<typename Table>(const Table*& table) {
      table = reinterpret_cast<const Table*>(entry.d_un.d_ptr);
      if (!Spans(table)) table = reinterpret_cast<const Table*>(listed_.bias + entry.d_un.d_ptr);
    };
    if (entry.d_tag == DT_STRTAB) locate(strings_);
    if (entry.d_tag == DT_SYMTAB) locate(symbols_);
    if (entry.d_tag == DT_GNU_HASH) locate(gnu_hash_);
    if (entry.d_tag == DT_HASH) locate(sysv_hash_);
    if (entry.d_tag == DT_VERSYM) locate(versions_);
    if (entry.d_tag == DT_VERDEF) locate(defined_versions_);
    if (entry.d_tag == DT_VERNEED) locate(needed_versions_);
    if (entry.d_tag == DT_SONAME) soname_offset_ = entry.d_un.d_val;
    return entry.d_tag == DT_NULL;
  });
}

std::optional<LoadedObject> LoadedObject::At(const void* address) {
  std::optional<LoadedObject> found;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (object.Contains(address)) found = object;
    return found.has_value();
  });
  return found;
}

bool LoadedObject::IsNamed(const char* soname) const {
  if (soname_offset_ != 0 && PeekedTextEquals(strings_ + soname_offset_, soname)) return true;
  char buffer[1024];
  const std::string_view path = PeekText(listed_.path, buffer);
  const size_t slash = path.rfind('/');
  return slash != path.npos && std::strcmp(buffer + slash + 1, soname) == 0;
}

bool LoadedObject::Defines(uint32_t index, const char* name) const {
  const std::optional<ElfW(Sym)> symbol = Peek(symbols_ + index);
  return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) != STT_TLS &&
         PeekedTextEquals(strings_ + symbol->st_name, name) &&
         (versions_ == nullptr || (Peek(versions_ + index).value_or(0) & kHiddenVersion) == 0);
}

uint32_t LoadedObject::FindIndex(const char* name) const {
  if (gnu_hash_ == nullptr) {
    const uint32_t bucket_count = sysv_hash_ == nullptr ? 0 : Peek(sysv_hash_).value_or(0);
    if (bucket_count == 0) return 0;
    uint32_t index = Peek(sysv_hash_ + 2 + (SysvHash(name) % bucket_count)).value_or(0);
    for (int step = 0; index != 0 && step < kLongestChain; ++step) {
      if (Defines(index, name)) return index;
      index = Peek(sysv_hash_ + 2 + bucket_count + index).value_or(0);
    }
    return 0;
  }
  const auto header = Peek(reinterpret_cast<const GnuHashHeader*>(gnu_hash_));
  if (!header || header->bucket_count == 0) return 0;
  const uint32_t* const buckets = header->Buckets(gnu_hash_);
  const uint32_t hash = GnuHash(name);
  uint32_t index = Peek(buckets + (hash % header->bucket_count)).value_or(0);
  if (index == 0) return 0;
  uint32_t found = 0;
  PeekEach(buckets + header->bucket_count + (index - header->first_hashed), kLongestChain,
           [&](uint32_t link) {
             if ((link | 1) == (hash | 1) && Defines(index, name)) found = index;
             ++index;
             return found != 0 || (link & 1) != 0;
           });
  return found;
}

const char* LoadedObject::VersionOf(uint32_t index) const {
  if (versions_ == nullptr) return nullptr;
  const int version = Peek(versions_ + index).value_or(0) & ~kHiddenVersion;
  if (version <= VER_NDX_GLOBAL) return nullptr;
  for (const auto* at = defined_versions_; at != nullptr;) {
    const auto own = Peek(at).value_or(ElfW(Verdef){});
    if (own.vd_ndx == version) {
      const auto name = Peek(Follow<ElfW(Verdaux)>(at, own.vd_aux));
      return name ? strings_ + name->vda_name : nullptr;
    }
    at = Follow<ElfW(Verdef)>(at, own.vd_next);
  }
  for (const auto* file_at = needed_versions_; file_at != nullptr;) {
    const auto file = Peek(file_at).value_or(ElfW(Verneed){});
    for (const auto* at = Follow<ElfW(Vernaux)>(file_at, file.vn_aux); at != nullptr;) {
      const auto need = Peek(at).value_or(ElfW(Vernaux){});
      if (need.vna_other == version) return strings_ + need.vna_name;
      at = Follow<ElfW(Vernaux)>(at, need.vna_next);
    }
    file_at = Follow<ElfW(Verneed)>(file_at, file.vn_next);
  }
  return nullptr;
}

LoadedObject::Definition LoadedObject::Find(const char* name, const char* version) const {
  const uint32_t index = FindIndex(name);
  if (index == 0) return {};
  // A definition with no version fits any.
  const char* const own_version = version == nullptr ? nullptr : VersionOf(index);
  if (own_version != nullptr && !PeekedTextEquals(own_version, version)) return {};
  const std::optional<ElfW(Sym)> symbol = Peek(symbols_ + index);
  if (!symbol) return {};
  return {reinterpret_cast<void*>(listed_.bias + symbol->st_value), symbol->st_size,
          ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC};
}

// The GNU table has no count, but its last chain ends with the last symbol.
uint32_t LoadedObject::SymbolCount() const {
  if (gnu_hash_ == nullptr) return sysv_hash_ == nullptr ? 0 : sysv_hash_[1];
  const auto& header = *reinterpret_cast<const GnuHashHeader*>(gnu_hash_);
  const uint32_t* const buckets = header.Buckets(gnu_hash_);
  uint32_t last = 0;
  for (uint32_t i = 0; i < header.bucket_count; ++i) last = std::max(last, buckets[i]);
  if (last == 0) return header.first_hashed;
  while ((buckets[header.bucket_count + last - header.first_hashed] & 1) == 0) ++last;
  return last + 1;
}

const char* LoadedObject::NameAt(const void* address) const {
  for (uint32_t index = SymbolCount(); index-- > 1;) {
    const ElfW(Sym) & symbol = symbols_[index];
    if (symbol.st_value == Offset(address) && symbol.st_shndx != SHN_UNDEF) {
      return strings_ + symbol.st_name;
    }
  }
  return "";
}

uint32_t LoadedObject::ImportIndex(const char* name) const {
  // Imports come before the symbols that the GNU table hashes.
  uint32_t count = gnu_hash_ == nullptr ? 0 : gnu_hash_[1];
  if (sysv_hash_ != nullptr) count = sysv_hash_[1];
  for (uint32_t index = 1; index < count; ++index) {
    const ElfW(Sym) & symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF && std::strcmp(strings_ + symbol.st_name, name) == 0) {
      return index;
    }
  }
  return 0;
}

const char* LoadedObject::ImportedVersion(const char* name) const {
  const uint32_t index = ImportIndex(name);
  return index == 0 ? nullptr : VersionOf(index);
}

}  // namespace vramshim::shim
