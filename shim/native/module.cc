#include "shim/native/module.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string_view>

#include "recorder/hash.h"
#include "shim/system/loaded_object.h"

namespace vramshim::shim::native {

// glibc's struct dl_find_object on 64-bit machines. The headers that we build with are older.
struct FoundObject {
  uint64_t flags;
  const char* start;
  const char* end;
  const link_map* map;
  uint64_t rest[8];
};
[[gnu::weak, gnu::visibility("default")]] int FindObject(uintptr_t address,
                                                         FoundObject* found) asm("_dl_find_object");

namespace {

using std::string_view_literals::operator""sv;
using Segments = std::span<const ElfW(Phdr)>;

constexpr size_t kSmallestPage = 4096;

Module ModuleOf(const ListedObject& object) {
  return {object.bias, object.path, {object.segments, object.segment_count}};
}

// Where the objects that were found before lie, so that the list is seldom walked. An entry is only
// a hint: it may be torn, and its object may have been unloaded.
struct Hint {
  std::atomic<uintptr_t> start, end, bias;
  std::atomic<const link_map*> map;
};
constinit Hint hints[256] = {};
constinit std::atomic<size_t> hint_count = 0;

std::optional<Module> SearchLoadersList(uintptr_t address) {
  for (Hint& hint : std::span(hints, std::min(hint_count.load(), std::size(hints)))) {
    if (address < hint.start || address >= hint.end) continue;
    ListedObject object;
    if (ReadListedObject(hint.map, object) && object.bias == hint.bias) {
      if (const Module module = ModuleOf(object); module.Contains(address)) return module;
    }
    hint.end = 0;
  }
  const std::optional<LoadedObject> object =
      LoadedObject::At(reinterpret_cast<const void*>(address));
  if (!object) return std::nullopt;
  const Module module = ModuleOf(object->listed());
  Hint& hint = hints[hint_count++ % std::size(hints)];
  hint.map = object->listed().map;
  hint.bias = module.bias();
  hint.start = module.start();
  hint.end = module.end();
  return module;
}

// Empty if they are not in the first page, as after some uses of patchelf.
Segments SegmentsOf(const FoundObject& object) {
  if (*object.map->l_name == '\0') {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(object.start);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + (header->e_phnum * sizeof(ElfW(Phdr))) > kSmallestPage) {
    return {};
  }
  return {reinterpret_cast<const ElfW(Phdr)*>(object.start + header->e_phoff), header->e_phnum};
}

std::string_view TextOf(Cursor bytes) {
  return {reinterpret_cast<const char*>(bytes.at()), bytes.left()};
}

}  // namespace

std::optional<Module> Module::At(uintptr_t address) {
  if (FindObject == nullptr) return SearchLoadersList(address);
  FoundObject object;
  if (FindObject(address, &object) != 0) return std::nullopt;
  const Segments segments = SegmentsOf(object);
  if (segments.empty()) return SearchLoadersList(address);
  return Module(object.map->l_addr, object.map->l_name, segments);
}

Module::Module(uintptr_t bias, const char* name, Segments segments)
    : bias_(bias), name_(name), segments_(segments), key_(HashMix(HashText(name), bias)) {
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    start_ = std::min(start_, bias + segment.p_vaddr);
    end_ = std::max(end_, bias + segment.p_vaddr + segment.p_memsz);
    key_ = HashMix(key_, segment.p_memsz);  // For a file that is rebuilt, and has no build ID.
  }
  build_id_ = FindBuildId();
  key_ = HashMix(key_, HashText(TextOf(build_id_)));
}

bool Module::Contains(uintptr_t address) const {
  return address - start_ < end_ - start_ &&
         std::ranges::any_of(
             segments_,
             [&](const ElfW(Phdr) & segment) {
               return segment.p_type == PT_LOAD &&
                      address - bias_ - segment.p_vaddr < segment.p_memsz;
             });
}

Cursor Module::From(uintptr_t address) const {
  for (const ElfW(Phdr) & segment : segments_) {
    const uintptr_t start = bias_ + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_R) != 0 &&
        address - start < segment.p_filesz) {
      return {address, start + segment.p_filesz};
    }
  }
  return {};
}

bool Module::IsCode(uintptr_t address) const {
  return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           address - bias_ - segment.p_vaddr < segment.p_filesz;
  });
}

uintptr_t Module::FrameIndex() const {
  const auto index = std::ranges::find(segments_, uint32_t{PT_GNU_EH_FRAME}, &ElfW(Phdr)::p_type);
  return index == segments_.end() ? 0 : bias_ + index->p_vaddr;
}

Cursor Module::FindBuildId() const {
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    const uintptr_t alignment = segment.p_align == 8 ? 8 : 4;
    for (Cursor notes = From(bias_ + segment.p_vaddr).Take(segment.p_filesz); notes.left() > 0;) {
      const auto name_size = notes.Fixed<uint32_t>();
      const auto size = notes.Fixed<uint32_t>();
      const auto type = notes.Fixed<uint32_t>();
      const Cursor name = notes.Take(name_size);
      notes.Take(-notes.at() % alignment);
      const Cursor value = notes.Take(size);
      if (type == NT_GNU_BUILD_ID && TextOf(name) == "GNU\0"sv) return value;
      notes.Take(-notes.at() % alignment);
    }
  }
  return {};
}

}  // namespace vramshim::shim::native
