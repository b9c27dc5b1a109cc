// Events in the terms of a small PyTorch program:
//
//   ScriptedProgram program;
//   for (int i = 0; i < 9; ++i) program.Model(3).Temporary().Line(4).Keep();
//   CHECK(program.LeakingLines() == std::set<uint32_t>{4});
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "reader/analysis/verdict/summary.h"
#include "tests/reader/events.h"

namespace vramshim::testing {

class ScriptedProgram : public Events {
 public:
  ScriptedProgram() {
    process.format = "vramshim 1";
    process.facts = {{"layer.allocator", "on"}, {"version.python", "3.13.0"}};
    Segment(kBase, 1024 * kGiB);
  }

  // Each of these says where the allocations that follow are made, by a line of train.py.
  ScriptedProgram& Line(uint32_t line) {
    At("train.py", line_ = line);
    return *this;
  }
  ScriptedProgram& Within(std::string_view file, std::string_view function, uint32_t line = 1) {
    Calling(std::string("/env/site-packages/").append(file), line, function);
    return *this;
  }
  ScriptedProgram& Model(uint32_t line, uint32_t inner_line = 1) {
    return Line(line)
        .Within("torch/nn/modules/module.py", "_call_impl")
        .Within("m.py", "f", inner_line);
  }
  ScriptedProgram& Layer(uint32_t line) {
    return Model(line).Within("torch/nn/modules/container.py", "forward");
  }
  ScriptedProgram& Weights(uint32_t line) {
    return Line(line).Within("torch/nn/modules/linear.py", "__init__");
  }
  ScriptedProgram& OnThread(uint32_t thread) {
    Thread(thread);
    return *this;
  }

  ScriptedProgram& Keep(uint64_t size = 64 * kMiB) {
    kept_[line_].push_back(Allocate(size));
    return *this;
  }
  ScriptedProgram& Temporary(uint64_t size = kMiB) {
    Free(Allocate(size));
    return *this;
  }
  // A new block takes the place of the oldest that this line has kept.
  ScriptedProgram& Replace(uint64_t size) { return Keep(size).DropOldest(); }
  ScriptedProgram& DropOldest() {
    std::vector<uint64_t>& kept = kept_[line_];
    Free(kept.front());
    kept.erase(kept.begin());
    return *this;
  }
  ScriptedProgram& Clear(uint32_t line) {
    for (const uint64_t address : std::exchange(kept_[line], {})) Free(address);
    return *this;
  }
  void RunOut() { Oom(64 * kMiB).Exit(1); }

  FindingKind Cause() { return Summarize(reading(), std::nullopt, sites_)->cause()->kind; }
  LeakReport Leaks() { return Summarize(reading(), std::nullopt, sites_)->leaks; }
  std::set<uint32_t> LeakingLines() {
    std::set<uint32_t> lines;
    for (const DeviceLeaks& device : Leaks().devices) {
      for (const Leak& leak : device.leaks) {
        if (!leak.is_slight) lines.insert(leak.site.frame->line);
      }
    }
    return lines;
  }

 private:
  static constexpr uint64_t kBase = uint64_t{1} << 40;

  uint64_t Allocate(uint64_t size) {
    Alloc(next_address_, size);
    return std::exchange(next_address_, next_address_ + size);
  }

  Sites sites_{symbols};
  uint32_t line_ = 0;
  uint64_t next_address_ = kBase;
  std::map<uint32_t, std::vector<uint64_t>> kept_;
};

}  // namespace vramshim::testing
