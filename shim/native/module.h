// The program or library that an instruction belongs to.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>

#include "shim/native/cursor.h"

namespace vramshim::shim::native {

// Points into the loaded object, so it lasts only while that has a frame on this thread's stack.
class Module {
 public:
  // Takes no lock.
  static std::optional<Module> At(uintptr_t address);

  Module(uintptr_t bias, const char* name, std::span<const ElfW(Phdr)> segments);

  // Differs from that of whatever was loaded at the same place before.
  uint64_t key() const { return key_; }
  // What the loader added to the file's addresses.
  uintptr_t bias() const { return bias_; }
  // As it was given to the loader: perhaps relative, and empty for the program.
  const char* name() const { return name_; }
  Cursor build_id() const { return build_id_; }
  uintptr_t start() const { return start_; }
  uintptr_t end() const { return end_; }

  // Not in a hole between its segments, where another module may lie.
  bool Contains(uintptr_t address) const;
  // Up to the end of its segment. Failed unless that is a readable one of this module.
  Cursor From(uintptr_t address) const;
  bool IsCode(uintptr_t address) const;
  // Where .eh_frame_hdr is, or zero.
  uintptr_t FrameIndex() const;

 private:
  Cursor FindBuildId() const;

  uintptr_t bias_;
  const char* name_;
  std::span<const ElfW(Phdr)> segments_;
  uintptr_t start_ = UINTPTR_MAX;
  uintptr_t end_ = 0;
  Cursor build_id_;
  uint64_t key_;
};

}  // namespace vramshim::shim::native
