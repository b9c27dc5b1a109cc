#include "reader/model/abandoned.h"

namespace vramshim {

void Abandoned::NoteFree(uint8_t device, const DriverAllocation& allocation, StackId by) {
  if (std::exchange(run_by_, by) != by) run_.clear();
  Total& total = run_[{device, allocation.origin.stack}];
  total.bytes += allocation.size;
  ++total.count;
}

void Abandoned::NoteContexts(bool are_fewer, StackId by) {
  if (by == 0) return;
  if (!are_fewer) {
    if (by == ended_by_) latest_.clear();
    return;
  }
  earlier_ = totals();
  latest_ = by == run_by_ ? std::exchange(run_, {}) : Totals();
  ended_by_ = by;
}

Abandoned::Totals Abandoned::totals() const {
  Totals all = earlier_;
  for (const auto& [key, total] : latest_) {
    all[key].bytes += total.bytes;
    all[key].count += total.count;
  }
  return all;
}

}  // namespace vramshim
