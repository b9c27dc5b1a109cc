#include "recorder/definitions.h"

namespace vramshim::recorder {
namespace internal {

constinit CacheSet id_cache[kCacheSets] = {};
constinit std::atomic<format::Id> oldest_usable_id = 1;
constinit std::atomic<format::Id> next_id = 1;

}  // namespace internal

void Remember(uint64_t hash, format::Id id) {
  internal::CachedId* const ways = internal::id_cache[hash % internal::kCacheSets].ways;
  // A full set gives up a way by chance, so that no few hashes can evict each other for ever.
  internal::CachedId* victim = &ways[HashMix(hash, internal::Now()) % internal::kCacheWays];
  const format::Id oldest = internal::oldest_usable_id.load(std::memory_order_relaxed);
  for (size_t way = internal::kCacheWays; way-- > 0;) {
    if (ways[way].id.load(std::memory_order_relaxed) < oldest) victim = &ways[way];
  }
  victim->check.store(hash ^ id, std::memory_order_relaxed);
  // Whoever sees the id takes a later number than its definition has.
  victim->id.store(id, std::memory_order_release);
}

}  // namespace vramshim::recorder
