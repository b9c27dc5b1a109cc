// What many blocks have in common, with its stacks and frames, each numbered and written once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/analysis/moments/groups.h"
#include "reader/analysis/program/source_lines.h"
#include "reader/analysis/views/life_log.h"
#include "reader/output/page/parcel.h"

namespace vramshim::page {

void WriteSourceLine(const SourceLine& line, JsonWriter& json);

class KindTable {
 public:
  KindTable(const LifeLog& log, const Categories& categories, const ProcessInfo& info,
            Sites& sites);

  // For each block of the log.
  const std::vector<uint64_t>& indexes() const { return indexes_; }
  bool Has(Category category) const;

  // "kinds" and "frames".
  void AddTo(JsonWriter& json) const;
  // The stacks, as a tree.
  void AddTo(Parcel& parcel) const;

 private:
  struct Kind {
    uint32_t stack = 0;
    std::optional<uint32_t> site;
    Category category = Category::kUnknown;
    Phase phase = Phase::kOther;
    ScopeId scope = 0;
    std::string module;
    uint64_t stream = 0;
    uint64_t pool = 0;
    std::optional<Label> label;
    std::optional<uint32_t> package_line;
    std::string module_path;
  };

  uint32_t NumberFrame(const CodeFrame& frame);
  uint32_t NumberStack(StackId stack);
  void AddFrame(const CodeFrame& frame, JsonWriter& json) const;

  const Categories& categories_;
  const ProcessInfo& info_;
  Sites& sites_;
  std::vector<uint64_t> indexes_;
  std::vector<Kind> kinds_;
  std::vector<CodeFrame> frames_;
  std::vector<uint64_t> stack_parents_ = {0};
  std::vector<uint64_t> stack_frames_ = {0};
  using FrameKey =
      std::tuple<std::string_view, std::string_view, uint32_t, FrameRole, bool, uint64_t>;
  absl::flat_hash_map<FrameKey, uint32_t> frame_numbers_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> node_numbers_;  // By parent, frame.
  absl::flat_hash_map<StackId, uint32_t> stack_numbers_;
};

}  // namespace vramshim::page
