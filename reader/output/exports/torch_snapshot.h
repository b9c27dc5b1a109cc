// What torch.cuda.memory._dump_snapshot() would have written.
#pragma once

#include <iosfwd>

#include "reader/analysis/views/history.h"

namespace vramshim {

// The allocator's events that pass `filter`, and the segments as they stood at filter.until.
// Takes a pass for each device. With `categories`, from an earlier pass, blocks get theirs.
absl::StatusOr<Coverage> WriteTorchSnapshot(const Reading& reading, HistoryFilter filter,
                                            const Sites& sites, std::ostream& out,
                                            const Categories* categories = nullptr);

}  // namespace vramshim
