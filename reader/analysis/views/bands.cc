// The part of stacked_timeline.h that turns columns into named bands.
#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "reader/analysis/views/stacked_timeline.h"

namespace vramshim {
namespace {

class BandList {
 public:
  explicit BandList(const DeviceStack& device) : device_(device) {}

  template <typename Bytes>
  void Add(Band band, Bytes bytes) {
    for (const StackColumn& column : device_.columns) {
      band.bytes.push_back(std::invoke(bytes, column));
    }
    if (std::ranges::any_of(band.bytes, std::identity())) bands_.push_back(std::move(band));
  }
  template <typename Bytes>
  void Add(RowKind kind, std::string key, std::string name, Bytes bytes) {
    Add({.kind = kind,
         .key = std::move(key),
         .name = std::move(name),
         .sampled = kind >= RowKind::kContext || device_.basis == Basis::kCounters},
        bytes);
  }
  std::vector<Band> Take() { return std::move(bands_); }

 private:
  const DeviceStack& device_;
  std::vector<Band> bands_;
};

uint64_t LibraryBytes(const StackColumn& column, size_t place) {
  return place < column.libraries.size() ? column.libraries[place] : 0;
}

uint64_t AllLibraryBytes(const StackColumn& column) {
  return std::reduce(column.libraries.begin(), column.libraries.end());
}

void AddEachLibrary(const DeviceStack& device, BandList& list) {
  std::vector<uint64_t> peaks(device.libraries.size());
  for (const StackColumn& column : device.columns) {
    for (size_t i = 0; i < peaks.size(); ++i)
      peaks[i] = std::max(peaks[i], LibraryBytes(column, i));
  }
  std::vector<size_t> shown(peaks.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (shown.size() > kMostLibraryBands) {
    std::ranges::stable_sort(shown, std::greater(), [&](size_t place) { return peaks[place]; });
    shown.resize(kMostLibraryBands - 1);
  }
  // By name, so that a library keeps its place and its shade from one window to the next.
  std::ranges::sort(shown, {}, [&](size_t place) { return device.libraries[place]; });
  int shade = 0;
  for (const size_t place : shown) {
    const std::string& name = device.libraries[place];
    list.Add({RowKind::kLibrary, std::nullopt, shade++, "library:" + name, name},
             [&](const StackColumn& column) { return LibraryBytes(column, place); });
  }
  list.Add({RowKind::kLibrary, std::nullopt, kMostLibraryBands - 1, "libraries", "other libraries"},
           [&](const StackColumn& column) {
             uint64_t rest = AllLibraryBytes(column);
             for (const size_t place : shown) rest -= LibraryBytes(column, place);
             return rest;
           });
}

}  // namespace

std::string_view BandName(Category category) {
  if (category == Category::kCommunication) return "communication";
  return category == Category::kUnknown ? "other tensors" : CategoryName(category);
}

std::vector<Band> Bands(const DeviceStack& device, StackBy by) {
  using enum RowKind;
  // Without blocks there are no categories, and owners are all that there is to tell.
  const bool by_category = by == StackBy::kCategory && device.basis == Basis::kBlocks;
  BandList list(device);
  for (size_t i = 0; by_category && i < kCategoryCount; ++i) {
    const auto category = static_cast<Category>(i);
    list.Add(
        {kLive, category, 0, std::string(CategoryKey(category)), std::string(BandName(category))},
        [&](const StackColumn& column) { return column.categories[category]; });
  }
  list.Add(kLive, "live", by_category ? "tensors, not split" : "live tensors",
           [&](const StackColumn& column) {
             return column.live - (by_category ? column.categories.total() : 0);
           });
  list.Add(kWaiting, "waiting", "awaiting a stream", &StackColumn::waiting);
  list.Add(kFreeCache, "free_cache", "free cache", &StackColumn::free_cache);
  if (by_category) {
    list.Add(kLibrary, "libraries", "libraries", AllLibraryBytes);
  } else {
    AddEachLibrary(device, list);
  }
  list.Add(kPoolCache, "pool_cache", "free in driver pools", &StackColumn::pool_cache);
  list.Add(kContext, "context",
           device.basis == Basis::kSamples ? "this process" : "context and code",
           &StackColumn::context);
  list.Add(kOtherProcesses, "other_processes", "other processes", &StackColumn::other_processes);
  list.Add(kUnsplit, "unsplit", "in use, not split", &StackColumn::unsplit);
  return list.Take();
}

}  // namespace vramshim
