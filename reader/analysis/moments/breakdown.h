// A closer look at a device's live blocks than the user's lines and the categories give.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reader/analysis/moments/holders.h"
#include "reader/analysis/moments/module_paths.h"
#include "reader/analysis/moments/purposes.h"

namespace vramshim {

// Its bytes are within those of the categories.
struct NamedPart {
  Purpose purpose = Purpose::kNone;
  uint64_t count = 0;
  CategoryBytes categories;
  Site site;  // The line that holds the most of it.

  uint64_t bytes() const { return categories.total(); }
};

struct LibraryLine {
  Holder holder;     // Its site is the library's line, or the user's where that made the tensor.
  std::string what;  // "logits", "mostly activations"
};

// What one line of the user's holds through a library.
struct Inside {
  Holder holder;
  std::vector<LibraryLine> lines;  // The largest first. They add up to the holder's bytes.
  ModuleTree modules;
};

struct Breakdown {
  bool measured = false;  // It takes the single blocks of a framework's allocator.
  uint64_t total_bytes = 0;
  std::vector<NamedPart> parts;  // The largest first.
  // Of the lines with a quarter of the total or more, if that says more than they do.
  std::vector<Inside> insides;

  // Null if that line is not among them.
  const Inside* InsideOf(const Site& site) const;
};

Breakdown BreakDown(const DeviceSnapshot& snapshot, const Categories& categories,
                    const ProcessInfo& info, Sites& sites, const LeakedBlocks& leaked = {});

// The same for all blocks together, whichever line of the user's they are from.
Inside LookInsideAll(const DeviceSnapshot& snapshot, const Categories& categories,
                     const ProcessInfo& info, Sites& sites);

// "parameters", or "mostly parameters". Empty if there are no bytes.
std::string DescribeMainShare(std::string_view name, uint64_t bytes, uint64_t total);

}  // namespace vramshim
