#include "shim/system/loaded_object.h"

#include <cstring>

namespace vramshim::shim {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;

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

}  // namespace

LoadedObject::LoadedObject(const dl_phdr_info& info) : info_(info) {
  const ElfW(Dyn)* entry = nullptr;
  for (int i = 0; i < info.dlpi_phnum; ++i) {
    if (info.dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    entry = reinterpret_cast<const ElfW(Dyn)*>(info.dlpi_addr + info.dlpi_phdr[i].p_vaddr);
  }
  // glibc relocates some of these addresses in place, and musl none.
  const auto locate = [&]<typename Table>(const Table*& table) {
    table = reinterpret_cast<const Table*>(entry->d_un.d_ptr);
    if (!Contains(table))
      table = reinterpret_cast<const Table*>(info.dlpi_addr + entry->d_un.d_ptr);
  };
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) locate(strings_);
    if (entry->d_tag == DT_SYMTAB) locate(symbols_);
    if (entry->d_tag == DT_GNU_HASH) locate(gnu_hash_);
    if (entry->d_tag == DT_HASH) locate(sysv_hash_);
    if (entry->d_tag == DT_VERSYM) locate(versions_);
    if (entry->d_tag == DT_VERDEF) locate(defined_versions_);
    if (entry->d_tag == DT_VERNEED) locate(needed_versions_);
    if (entry->d_tag == DT_SONAME) soname_offset_ = entry->d_un.d_val;
  }
}

bool LoadedObject::Contains(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - info_.dlpi_addr;
  for (int i = 0; i < info_.dlpi_phnum; ++i) {
    const ElfW(Phdr) & segment = info_.dlpi_phdr[i];
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return true;
  }
  return false;
}

bool LoadedObject::IsNamed(const char* soname) const {
  if (soname_offset_ != 0 && std::strcmp(strings_ + soname_offset_, soname) == 0) return true;
  const char* const slash = std::strrchr(path(), '/');
  return slash != nullptr && std::strcmp(slash + 1, soname) == 0;
}

bool LoadedObject::Defines(uint32_t index, const char* name) const {
  const ElfW(Sym) & symbol = symbols_[index];
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_TLS &&
         (versions_ == nullptr || (versions_[index] & kHiddenVersion) == 0) &&
         std::strcmp(strings_ + symbol.st_name, name) == 0;
}

uint32_t LoadedObject::FindIndex(const char* name) const {
  if (gnu_hash_ == nullptr) {
    const uint32_t count = sysv_hash_ == nullptr ? 0 : sysv_hash_[1];
    for (uint32_t index = 1; index < count; ++index) {
      if (Defines(index, name)) return index;
    }
    return 0;
  }
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  if (bucket_count == 0) return 0;
  const uint32_t* const buckets = gnu_hash_ + 4 + (gnu_hash_[2] * (sizeof(ElfW(Addr)) / 4));
  const uint32_t* const chains = buckets + bucket_count;
  const uint32_t hash = GnuHash(name);
  for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    const uint32_t link = chains[index - first_hashed];
    if ((link | 1) == (hash | 1) && Defines(index, name)) return index;
    if ((link & 1) != 0) break;
  }
  return 0;
}

const char* LoadedObject::VersionOf(uint32_t index) const {
  if (versions_ == nullptr) return nullptr;
  const int version = versions_[index] & ~kHiddenVersion;
  if (version <= VER_NDX_GLOBAL) return nullptr;
  for (const auto* own = defined_versions_; own != nullptr;
       own = Follow<ElfW(Verdef)>(own, own->vd_next)) {
    if (own->vd_ndx == version) return strings_ + Follow<ElfW(Verdaux)>(own, own->vd_aux)->vda_name;
  }
  for (const auto* file = needed_versions_; file != nullptr;
       file = Follow<ElfW(Verneed)>(file, file->vn_next)) {
    for (const auto* need = Follow<ElfW(Vernaux)>(file, file->vn_aux); need != nullptr;
         need = Follow<ElfW(Vernaux)>(need, need->vna_next)) {
      if (need->vna_other == version) return strings_ + need->vna_name;
    }
  }
  return nullptr;
}

LoadedObject::Definition LoadedObject::Find(const char* name) const {
  const uint32_t index = FindIndex(name);
  if (index == 0) return {};
  return {reinterpret_cast<void*>(info_.dlpi_addr + symbols_[index].st_value), VersionOf(index),
          ELF64_ST_TYPE(symbols_[index].st_info) == STT_GNU_IFUNC};
}

const char* LoadedObject::ImportedVersion(const char* name) const {
  // Imports come before the symbols that the GNU table hashes.
  uint32_t count = gnu_hash_ == nullptr ? 0 : gnu_hash_[1];
  if (sysv_hash_ != nullptr) count = sysv_hash_[1];
  for (uint32_t index = 1; index < count; ++index) {
    const ElfW(Sym) & symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF && std::strcmp(strings_ + symbol.st_name, name) == 0) {
      return VersionOf(index);
    }
  }
  return nullptr;
}

}  // namespace vramshim::shim
