#include "reader/output/page/kinds.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/module_paths.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"

namespace vramshim::page {
namespace {

// Both are empty for the default one, and for one that is not known.
std::string StreamName(uint64_t stream) {
  return IfKnown(stream).value_or(0) == 0 ? "" : FormatAddress(stream);
}

std::string PoolName(uint64_t pool) {
  return IfKnown(pool).value_or(0) == 0 ? "" : absl::StrCat(pool >> 32, ",", pool & UINT32_MAX);
}

}  // namespace

void WriteSourceLine(const SourceLine& line, JsonWriter& json) {
  json.Object([&] {
    json.Field("text", line.text);
    json.Field("changed", line.changed_since_run);
  });
}

KindTable::KindTable(const LifeLog& log, const Categories& categories, const ProcessInfo& info,
                     Sites& sites)
    : categories_(categories), info_(info), sites_(sites) {
  using Key = std::tuple<StackId, ScopeId, Category, Phase, uint64_t, uint64_t, uint32_t>;
  absl::flat_hash_map<Key, uint32_t> numbers;
  Grouper grouper(categories, info, sites);
  ModulePaths paths(categories, info, sites);
  const Symbols& symbols = categories.phases().code().symbols();
  indexes_.reserve(log.blocks.size());
  for (const BlockLife& life : log.blocks) {
    const Block& block = life.block;
    const Origin& origin = block.origin;
    const Category category = categories.CategoryOf(block);
    const Phase phase = categories.phases().PhaseOf(origin);
    const auto [entry, added] = numbers.try_emplace(
        {origin.stack, origin.scope, category, phase, block.stream, block.pool, life.label},
        kinds_.size());
    indexes_.push_back(entry->second);
    if (!added) continue;
    Kind& kind =
        kinds_.emplace_back(NumberStack(origin.stack), std::nullopt, category, phase, origin.scope,
                            grouper.ModuleOf(block), block.stream, block.pool);
    if (const auto& site = sites.SiteOf(origin.stack).frame) kind.site = NumberFrame(*site);
    if (const auto line = sites.PackageLineOf(origin.stack)) kind.package_line = NumberFrame(*line);
    kind.module_path = paths.Of(block);
    if (life.label != 0) kind.label = ReadLabel(log.labels[life.label], symbols);
  }
}

bool KindTable::Has(Category category) const {
  return std::ranges::find(kinds_, category, &Kind::category) != kinds_.end();
}

uint32_t KindTable::NumberFrame(const CodeFrame& frame) {
  const auto [entry, added] =
      frame_numbers_.try_emplace({frame.file, frame.function, frame.line, frame.role, frame.is_near,
                                  frame.function.empty() ? frame.address : 0},
                                 frames_.size());
  if (added) frames_.push_back(frame);
  return entry->second;
}

uint32_t KindTable::NumberStack(StackId stack) {
  const auto [known, is_new] = stack_numbers_.try_emplace(stack, 0);
  if (!is_new) return known->second;
  uint32_t node = 0;
  const std::vector<CodeFrame> frames = sites_.Frames(stack);
  for (const CodeFrame& frame : std::views::reverse(frames)) {
    const uint32_t number = NumberFrame(frame);
    const auto [entry, added] = node_numbers_.try_emplace({node, number}, stack_parents_.size());
    if (added) {
      stack_parents_.push_back(node);
      stack_frames_.push_back(number);
    }
    node = entry->second;
  }
  return known->second = node;
}

void KindTable::AddFrame(const CodeFrame& frame, JsonWriter& json) const {
  json.Field("file", frame.file);
  json.Field("line", If(frame.line != 0, frame.line));
  json.Field("function", IfAny(frame.function));
  if (frame.role == FrameRole::kNative) json.Field("address", frame.address);
  AddRole(frame, json);
  if (frame.is_near) json.Field("is_near", true);
  const CodeKind owner = sites_.KindOf(frame);
  const bool is_users = owner <= CodeKind::kPerhapsUser || owner == CodeKind::kNative;
  json.Field("is_users", is_users);
  if (!is_users) return;
  if (const auto line = ReadSourceLine(frame, info_)) WriteSourceLine(*line, json.Key("source"));
}

void KindTable::AddTo(JsonWriter& json) const {
  const Phases& phases = categories_.phases();
  CodeTable& code = phases.code();
  json.Objects("kinds", kinds_, [&](const Kind& kind) {
    json.Field("stack", kind.stack);
    json.Field("site", kind.site);
    json.Field("category", static_cast<int>(kind.category));
    json.Field("phase", static_cast<int>(kind.phase));
    json.Field("named_phase", phases.NamedPhaseOf(kind.scope));
    json.Field("module", kind.module);
    json.Field("module_path", kind.module_path);
    json.Field("package_line", kind.package_line);
    json.Field("operator", code.symbols().text(code.OfScope(kind.scope).outermost_operator));
    json.Field("stream", StreamName(kind.stream));
    json.Field("pool", PoolName(kind.pool));
    if (kind.label) WriteLabel(*kind.label, json.Key("label"));
  });
  json.Objects("frames", frames_, [&](const CodeFrame& frame) { AddFrame(frame, json); });
}

void KindTable::AddTo(Parcel& parcel) const {
  parcel.Add("stack_parent", stack_parents_);
  parcel.Add("stack_frame", stack_frames_);
}

}  // namespace vramshim::page
