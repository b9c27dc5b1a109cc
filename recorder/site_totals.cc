#include "recorder/site_totals.h"

#include <algorithm>

#include "recorder/hash.h"
#include "recorder/hash_index.h"
#include "recorder/record.h"

namespace vramshim::recorder {
namespace {

constexpr uint32_t kMaxRounds = 64;
constexpr size_t kSitesPerRound = 32;

}  // namespace

void SiteTotals::Update(const LiveSet& live, const RecordStore& store,
                        const format::RecordHeader& now) {
  if (now.time_ns < due_ns_) return;
  if (rounds_ == kMaxRounds) {
    rows_.RemoveIf([](const Row& row) { return row.round % 2 != 0; });
    for (Row& row : rows_) row.round /= 2;
    rounds_ /= 2;
    spacing_ns_ *= 2;
  }
  due_ns_ = now.time_ns + spacing_ns_;

  Pages<Row> sites;
  HashIndex index;
  live.ForEachOpen([&](RecordStore::Handle head) {
    const format::RecordHeader& record = store[head].record;
    const format::Space space = record.shape.space();
    if ((space != format::Space::kBlocks && space != format::Space::kDriver) ||
        !live.IsHeld(head)) {
      return;
    }
    const Row fresh = {now.time_ns,
                       now.step,
                       rounds_,
                       record.stack,
                       record.shape.device,
                       {.space = static_cast<uint64_t>(space)}};
    const auto hash = static_cast<uint32_t>(HashMix(0, fresh.stack));
    HashIndex::Slot* const slot = index.Find(hash, [&](uint32_t number) {
      const Row& site = sites[number - 1];
      return site.stack == fresh.stack && site.device == fresh.device &&
             site.total.space == fresh.total.space;
    });
    if (slot == nullptr) return;
    if (slot->value == 0) {
      if (!sites.Push(fresh)) return;
      index.Fill(slot, hash, sites.size());
    }
    format::SiteTotal& total = sites[slot->value - 1].total;
    total.bytes += format::FieldOf(record, 1);
    ++total.count;
  });

  Row* const last = sites.begin() + std::min(sites.size(), kSitesPerRound);
  std::partial_sort(sites.begin(), last, sites.end(),
                    [](const Row& a, const Row& b) { return a.total.bytes > b.total.bytes; });
  for (const Row* site = sites.begin(); site != last && rows_.Push(*site); ++site) {
  }
  ++rounds_;
}

}  // namespace vramshim::recorder
