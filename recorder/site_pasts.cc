#include "recorder/site_pasts.h"

#include <algorithm>
#include <functional>

#include "recorder/hash.h"
#include "recorder/record.h"

namespace vramshim::recorder {
namespace {

// Every checkpoint repeats their frames, and only large requests bear on a spike.
constexpr size_t kIdleSitesKept = 256;

}  // namespace

SitePasts::Site* SitePasts::FindOrAdd(format::Id stack, uint8_t device, format::Space space) {
  const auto hash = static_cast<uint32_t>(HashMix(device, stack));
  HashIndex::Slot* const slot = index_.Find(hash, [&](uint32_t number) {
    const Site& site = sites_[number - 1];
    return site.stack == stack && site.device == device &&
           site.past.space == static_cast<uint64_t>(space);
  });
  if (slot == nullptr) return nullptr;
  if (slot->value == 0) {
    if (!sites_.Push({.stack = stack, .device = device, .past = {static_cast<uint64_t>(space)}})) {
      return nullptr;
    }
    index_.Fill(slot, hash, sites_.size());
  }
  return &sites_[slot->value - 1];
}

uint64_t SitePasts::Open(const format::RecordHeader& opener) {
  Site* const site = SiteOf(opener);
  if (site == nullptr) return 0;
  return site->past.most = std::max(site->past.most, ++site->blocks);
}

void SitePasts::Close(const format::RecordHeader& opener) {
  Site* const site = SiteOf(opener);
  if (site == nullptr || site->blocks == 0) return;
  format::SitePast& past = site->past;
  const uint64_t size = format::FieldOf(opener, 1);
  if (past.freed++ != 0 && size != past.largest) ++(size > past.largest ? past.rises : past.falls);
  past.freed_bytes += size;
  past.largest = std::max(past.largest, size);
  if (--site->blocks == 0) past.most_then = past.most;
}

void SitePasts::CountSurvivor(const format::RecordHeader& opener, uint64_t most_then) {
  Site* const site = SiteOf(opener);
  if (site == nullptr) return;
  if (site->counted++ == site->blocks / 4) site->past.most_then = most_then;
  if (site->counted == site->blocks) site->counted = 0;
}

void SitePasts::KeepForOom() {
  has_failed_ = true;
  for (const Site& site : sites_) {
    if (site.past.freed != 0 && !at_oom_.Push(site)) return;
  }
}

void SitePasts::ForgetIdle() {
  Pages<Site> all;
  all.Swap(sites_);
  index_.Clear();
  std::ranges::sort(all, std::greater(), [](const Site& site) { return site.past.largest; });
  size_t idle = 0;
  for (const Site& site : all) {
    if (site.blocks == 0 && ++idle > kIdleSitesKept) continue;
    const auto space = static_cast<format::Space>(site.past.space);
    if (Site* const kept = FindOrAdd(site.stack, site.device, space)) *kept = site;
  }
}

}  // namespace vramshim::recorder
