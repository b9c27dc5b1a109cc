#include "reader/analysis/verdict/names.h"

#include <algorithm>
#include <vector>

#include "reader/analysis/verdict/summary.h"

namespace vramshim {
namespace {

template <typename Key>
NamedMemory NamesAt(const ProcessSummary& process, std::map<Key, NamedMemory> ProcessNames::* list,
                    const Key& key) {
  if (!process.names) return {};
  const auto& entries = *process.names.*list;
  const auto entry = entries.find(key);
  return entry != entries.end() ? entry->second : NamedMemory{};
}

DeviceSnapshot BlocksOfLeak(const DeviceSnapshot& snapshot, const Leak& leak, Sites& sites) {
  DeviceSnapshot part{.device = snapshot.device, .has_allocator = snapshot.has_allocator};
  for (const Block& block : snapshot.blocks) {
    if (leak.site.frame && sites.LineOf(block.origin.stack) == sites.LineOf(leak.stack)) {
      part.blocks.push_back(block);
    }
  }
  return part;
}

}  // namespace

NamedMemory FindNamedMemory(const DeviceSnapshot& snapshot, const Categories& categories,
                            const ProcessInfo& info, Sites& sites, size_t limit) {
  const auto any_block = [&](auto has_name) {
    return std::ranges::any_of(
        snapshot.blocks, [&](const Block& block) { return !block.waiting() && has_name(block); });
  };
  Grouper grouper(categories, info, sites);
  NamedMemory names;
  if (any_block([&](const Block& block) { return !GivenModuleOf(block, categories).empty(); })) {
    names.modules = grouper.Group(snapshot, Facet::kModule, limit);
  }
  if (any_block([&](const Block& block) { return categories.LabelOf(block) != nullptr; })) {
    names.tensors = grouper.Group(snapshot, Facet::kTensor, limit);
  }
  return names;
}

ProcessNames FindProcessNames(const ProcessSummary& process, const Model& model,
                              const Categories& categories, Sites& sites) {
  ProcessNames names;
  const auto find = [&](const DeviceSnapshot& snapshot) {
    return FindNamedMemory(snapshot, categories, *process.info, sites);
  };
  // An exit frees what leaked, so a leak is looked at where it was highest.
  const auto add_leaks = [&](const DeviceSnapshot& snapshot, const NamedMemory& all) {
    if (!all.modules && !all.tensors) return;
    for (const DeviceLeaks& device : process.leaks.devices) {
      if (device.device != snapshot.device) continue;
      for (const Leak& leak : device.leaks) {
        if (leak.kind == LeakKind::kDriver || leak.is_slight) continue;
        names.of_leaks[{device.device, leak.stack}] = find(BlocksOfLeak(snapshot, leak, sites));
      }
    }
  };
  for (const DeviceSummary& summary : process.devices) {
    const Device& device = *model.FindDevice(summary.identity.index);
    const DeviceSnapshot snapshot = device.Snapshot(device.peak());
    add_leaks(snapshot, names.at_peak[device.index()] = find(snapshot));
  }
  for (size_t i = 0; i < process.ooms.size(); ++i) {
    const size_t number = process.ooms[i].number;
    const Failure& failure = model.failures()[number - 1];
    if (!failure.state) continue;
    const DeviceSnapshot snapshot = model.FindDevice(failure.device)->Snapshot(*failure.state);
    names.at_oom[number] = find(snapshot);
    if (process.leaks.oom == i) add_leaks(snapshot, names.at_oom[number]);
  }
  return names;
}

NamedMemory NamesAtPeak(const ProcessSummary& process, int device) {
  return NamesAt(process, &ProcessNames::at_peak, device);
}

NamedMemory NamesAtOom(const ProcessSummary& process, size_t number) {
  return NamesAt(process, &ProcessNames::at_oom, number);
}

NamedMemory NamesOfLeak(const ProcessSummary& process, int device, StackId stack) {
  return NamesAt(process, &ProcessNames::of_leaks, std::pair(device, stack));
}

}  // namespace vramshim
