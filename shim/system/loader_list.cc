#include "shim/system/loader_list.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <optional>
#include <utility>

#include "shim/system/peek.h"

#pragma weak _r_debug
// NOLINTBEGIN: the linker names it, the start of this library.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;
// NOLINTEND

namespace vramshim::shim {
namespace {

// A walk that keeps meeting changes gives up, and never goes round a list that was freed.
constexpr int kMostSteps = 1 << 16;
constexpr size_t kMostMapWords = 160;

// These members of glibc's link_map are private. They have stood in this order in every release,
// but after a table that grows, so their place is found in this library's own map.
struct PrivateMembers {
  const ElfW(Phdr) * segments;
  uintptr_t entry;
  uint16_t segment_count;
  const link_map* const* scope;  // The object and all that it needs, if it was opened by name.
  uint32_t scope_size;
};

constexpr size_t kNotSought = 0;
constexpr size_t kNotFound = 1;
constinit std::atomic<size_t> private_offset = kNotSought;

const link_map* Program() { return &_r_debug == nullptr ? nullptr : _r_debug.r_map; }

size_t FindPrivateOffset() {
  const link_map* own = Program();
  for (int step = 0; own != nullptr && step < kMostSteps; ++step) {
    const std::optional<link_map> map = Peek(own);
    if (!map) return kNotSought;
    if (map->l_ld == _DYNAMIC) break;
    own = map->l_next;
  }
  if (own == nullptr) return kNotFound;
  const char* const segments = reinterpret_cast<const char*>(&__ehdr_start) + __ehdr_start.e_phoff;
  for (size_t offset = sizeof(link_map); offset < kMostMapWords * sizeof(void*);
       offset += sizeof(void*)) {
    PrivateMembers members;
    std::memcpy(&members, reinterpret_cast<const char*>(own) + offset, sizeof members);
    if (reinterpret_cast<const char*>(members.segments) == segments &&
        members.segment_count == __ehdr_start.e_phnum) {
      return offset;
    }
  }
  return kNotFound;
}

bool KnowsLayout() {
  if (private_offset.load(std::memory_order_relaxed) == kNotSought) {
    private_offset.store(FindPrivateOffset(), std::memory_order_relaxed);
  }
  return private_offset.load(std::memory_order_relaxed) > kNotFound;
}

struct Node {
  link_map map;
  PrivateMembers members;
};

// The loader unlinks a map before it frees it. So if the one before still leads here after the
// copy was made, the copy is of a living map.
std::optional<Node> ReadNode(const link_map* at) {
  char bytes[(kMostMapWords * sizeof(void*)) + sizeof(PrivateMembers)];
  const size_t offset = private_offset.load(std::memory_order_relaxed);
  const size_t size = offset + sizeof(PrivateMembers);
  if (PeekBytes(bytes, at, size) != size) return std::nullopt;
  Node node;
  std::memcpy(&node.map, bytes, sizeof node.map);
  std::memcpy(&node.members, bytes + offset, sizeof node.members);
  if (at == Program()) return node;
  if (node.map.l_prev == nullptr || Peek(&node.map.l_prev->l_next) != at) return std::nullopt;
  return node;
}

ListedObject ObjectOf(const link_map* at, const Node& node) {
  return {at,
          node.map.l_addr,
          node.map.l_name,
          node.members.segments,
          node.members.segment_count,
          at == Program()};
}

template <typename Visit>
bool VisitNodes(Visit visit) {
  const link_map* at = Program();
  for (int step = 0; at != nullptr && step < kMostSteps; ++step) {
    const std::optional<Node> node = ReadNode(at);
    if (node && visit(at, *node)) return true;
    at = node ? node->map.l_next : Program();
  }
  return false;
}

// The global scope moves as it grows, and closes up when one of its objects is unloaded. After
// either, the walk starts again.
template <typename Visit>
bool VisitScope(const link_map* root, Visit visit) {
  std::optional<Node> node = ReadNode(root);
  const link_map* maps[64];
  for (uint32_t first = 0, step = 0; node && first < node->members.scope_size && step < kMostSteps;
       ++step) {
    const PrivateMembers before = node->members;
    const size_t wanted = std::min<size_t>(before.scope_size - first, std::size(maps));
    const size_t bytes =
        PeekBytes(static_cast<void*>(maps), static_cast<const void*>(before.scope + first),
                  wanted * sizeof(void*));
    node = ReadNode(root);
    if (!node || node->members.scope != before.scope ||
        node->members.scope_size < before.scope_size) {
      first = 0;
      continue;
    }
    for (size_t i = 0; i < bytes / sizeof(void*); ++i) {
      if (visit(maps[i])) return true;
    }
    first += wanted;
  }
  return false;
}

// Other C libraries hold no lock while the callback runs.
bool AskTheLibrary(ObjectVisitor visit, void* data) {
  struct Walk {
    ObjectVisitor visit;
    void* data;
    bool is_first;
  } walk{visit, data, true};
  return dl_iterate_phdr(
             [](dl_phdr_info* info, size_t, void* argument) -> int {
               auto& [visit, data, is_first] = *static_cast<Walk*>(argument);
               return visit({nullptr, info->dlpi_addr, info->dlpi_name, info->dlpi_phdr,
                             info->dlpi_phnum, std::exchange(is_first, false)},
                            data);
             },
             &walk) != 0;
}

}  // namespace

bool WalkLoadersList(ObjectVisitor visit, void* data) {
  if (!KnowsLayout()) return AskTheLibrary(visit, data);
  return VisitNodes(
      [&](const link_map* at, const Node& node) { return visit(ObjectOf(at, node), data); });
}

bool WalkScopesOf(const link_map* importer, ObjectVisitor visit, void* data) {
  if (!KnowsLayout()) return AskTheLibrary(visit, data);
  const auto visit_map = [&](const link_map* map) {
    ListedObject object;
    return ReadListedObject(map, object) && visit(object, data);
  };
  if (VisitScope(Program(), visit_map)) return true;
  if (importer == nullptr) return false;
  return VisitNodes([&](const link_map* root, const Node& node) {
    return root != Program() && node.members.scope_size != 0 &&
           VisitScope(root, [&](const link_map* map) { return map == importer; }) &&
           VisitScope(root, visit_map);
  });
}

bool ReadListedObject(const link_map* map, ListedObject& object) {
  const std::optional<Node> node = KnowsLayout() ? ReadNode(map) : std::nullopt;
  if (node) object = ObjectOf(map, *node);
  return node.has_value();
}

}  // namespace vramshim::shim
