#include "reader/output/exports/torch_snapshot.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/segment_map.h"
#include "reader/analysis/process/process.h"
#include "reader/input/import/torch_steps.h"
#include "reader/output/exports/pickle.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

using format::Kind;

class SnapshotWriter {
 public:
  SnapshotWriter(const Reading& reading, const Sites& sites, const Categories* categories,
                 PickleWriter& pickle)
      : reading_(reading), sites_(sites), categories_(categories), pickle_(pickle) {}

  // A list for each device up to the last that is known. Returns the state at their end.
  absl::StatusOr<std::unique_ptr<Model>> WriteTraces(HistoryFilter filter) {
    const std::optional<int> only = std::exchange(filter.device, std::nullopt);
    absl::StatusOr<std::unique_ptr<Model>> model = nullptr;
    const auto trace = [&](int device) {
      if (only.value_or(device) != device || (*model && !(*model)->FindDevice(device))) return;
      const bool is_first_pass = *model == nullptr;
      const auto take = [&](const HistoryEntry& entry) {
        if (is_first_pass && !entry.thinned) NoteAnnotation(entry);
        if (IsEdge(entry.kind) || entry.device != device) return true;
        // The viewer replays backwards from the segments, which a thinned trace would not match.
        if (!entry.thinned || entry.kind == Kind::kOom) ItemDict([&] { AddEntry(entry); });
        return true;
      };
      model = ReadHistory(reading_, filter, sites_, take, categories_);
    };
    pickle_.List([&] {
      for (int device = 0; model.ok() && device <= only.value_or(LastDevice(model->get()));
           ++device) {
        pickle_.Item([&] { pickle_.List([&] { trace(device); }); });
      }
    });
    return model;
  }

  void WriteSegments(const Model& model, std::optional<int> only) {
    pickle_.List([&] {
      for (const Device* device : model.devices()) {
        if (only.value_or(device->index()) != device->index()) continue;
        const DeviceSnapshot snapshot = device->Snapshot(model.now());
        const SegmentMap map = MapSegments(snapshot);
        for (const SegmentLayout& layout : map.segments) {
          ItemDict([&] { AddSegment(layout, device->index()); });
        }
      }
    });
  }

  // After the traces. Steps go by the name that torch.profiler gives them, which counts from 0.
  void WriteAnnotations(int device) {
    const Symbols& symbols = reading_.symbols;
    pickle_.List([&] {
      for (const Annotation& each : annotations_) {
        ItemDict([&] {
          pickle_.String("name").String(each.name != 0 ? std::string(symbols.text(each.name))
                                                       : absl::StrCat("ProfilerStep#", each.step));
          pickle_.String("stage").String(each.begins ? "START" : "END");
          pickle_.String("device").Number(device);
          AddTime(each.time_ns);
        });
      }
    });
  }

 private:
  struct Annotation {
    int64_t time_ns;
    StringId name;  // Zero for a step.
    uint32_t step;
    bool begins;
  };

  static bool IsEdge(Kind kind) {
    return kind == Kind::kScopeEnter || kind == Kind::kScopeExit || kind == Kind::kStepEnd;
  }

  void NoteAnnotation(const HistoryEntry& entry) {
    if (entry.kind == Kind::kStepEnd) {
      annotations_.push_back({entry.time_ns, 0, entry.step - 1, false});
      in_step_ = false;
      return;
    }
    if (entry.kind == Kind::kBlockAlloc || entry.kind == Kind::kScopeEnter) {
      if (!std::exchange(in_step_, true))
        annotations_.push_back({entry.time_ns, 0, entry.step, true});
    }
    if (!IsEdge(entry.kind)) return;
    using enum format::ScopeSource;
    const Scope& scope = reading_.symbols.scope(entry.scope);
    if (scope.name != 0 && !IsProfilerStep(reading_.symbols.text(scope.name)) &&
        (scope.source == kUser || scope.source == kBackward || scope.source == kRecordFunction)) {
      annotations_.push_back({entry.time_ns, scope.name, 0, entry.kind == Kind::kScopeEnter});
    }
  }

  void AddTime(int64_t time_ns) {
    const uint64_t start_ns = reading_.source.info().start_unix_ns.value_or(0);
    pickle_.String("time_us").Number((start_ns + time_ns) / 1000);
  }

  int LastDevice(const Model* model) const {
    int last = 0;
    for (const auto& [index, facts] : reading_.source.info().device_facts) {
      if (index < format::kHostDevice) last = index;
    }
    if (model == nullptr || model->devices().empty()) return last;
    return std::max(last, model->devices().back()->index());
  }

  void ItemDict(PickleWriter::Body fields) {
    pickle_.Item([&] { pickle_.Dict(fields); });
  }

  void AddPool(std::string_view key, std::optional<uint64_t> pool) {
    if (pool) pickle_.String(key).Pair(*pool >> 32, *pool & UINT32_MAX);
  }

  void WriteFrame(const CodeFrame& frame) {
    pickle_.Shared(frames_[{frame.file, frame.line, frame.function, frame.address}], [&] {
      pickle_.Dict([&] {
        pickle_.String("name").String(frame.function.empty() ? Place(frame) : frame.function);
        pickle_.String("filename").String(frame.file);
        pickle_.String("line").Number(frame.line);
      });
    });
  }

  void AddFrames(StackId stack) {
    pickle_.String("frames").Shared(stacks_[stack], [&] {
      pickle_.List([&] {
        for (const CodeFrame& frame : sites_.Frames(stack))
          pickle_.Item([&] { WriteFrame(frame); });
      });
    });
  }

  void AddEntry(const HistoryEntry& entry) {
    pickle_.String("action").String(KindName(entry.kind));
    if (entry.kind == Kind::kOom) {
      pickle_.String("device_free").Number(entry.device_free.value_or(0));
    } else {
      pickle_.String("addr").Number(entry.address.value_or(0));
    }
    pickle_.String("size").Number(entry.requested.value_or(entry.size.value_or(0)));
    pickle_.String("stream").Number(entry.stream.value_or(0));
    AddTime(entry.time_ns);
    if (!entry.category.empty()) pickle_.String("category").String(entry.category);
    AddPool("pool_id", entry.pool);
    if (!entry.module.empty()) pickle_.String("user_metadata").String(entry.module);
    AddFrames(entry.stack);
  }

  void AddBlock(const Piece& piece) {
    const Block* block = piece.block;
    std::string_view state = "inactive";
    if (block != nullptr) state = block->waiting() ? "active_pending_free" : "active_allocated";
    pickle_.String("address").Number(piece.address);
    pickle_.String("size").Number(piece.size);
    pickle_.String("requested_size").Number(block != nullptr ? block->requested : 0);
    pickle_.String("state").String(state);
    AddFrames(block != nullptr ? block->origin.stack : 0);
  }

  void AddSegment(const SegmentLayout& layout, int device) {
    const Segment& segment = *layout.segment;
    uint64_t requested = 0;
    for (const Piece& piece : layout.pieces) {
      if (piece.block != nullptr) requested += piece.block->requested;
    }
    pickle_.String("device").Number(device);
    pickle_.String("address").Number(segment.address);
    pickle_.String("total_size").Number(segment.size);
    pickle_.String("allocated_size").Number(layout.allocated);
    pickle_.String("active_size").Number(layout.allocated + layout.waiting);
    pickle_.String("requested_size").Number(requested);
    pickle_.String("stream").Number(segment.stream);
    pickle_.String("segment_type").String(segment.small ? "small" : "large");
    AddPool("segment_pool_id", IfKnown(segment.pool));
    pickle_.String("is_expandable").Bool(segment.expandable);
    AddFrames(segment.origin.stack);
    pickle_.String("blocks").List([&] {
      for (const Piece& piece : layout.pieces) ItemDict([&] { AddBlock(piece); });
    });
  }

  const Reading& reading_;
  const Sites& sites_;
  const Categories* categories_;
  PickleWriter& pickle_;
  std::vector<Annotation> annotations_;
  bool in_step_ = false;
  absl::flat_hash_map<StackId, uint32_t> stacks_;
  std::map<std::tuple<std::string_view, uint32_t, std::string_view, uint64_t>, uint32_t> frames_;
};

}  // namespace

absl::StatusOr<Coverage> WriteTorchSnapshot(const Reading& reading, HistoryFilter filter,
                                            const Sites& sites, std::ostream& out,
                                            const Categories* categories) {
  filter.kinds = {Kind::kBlockAlloc,
                  Kind::kBlockFreeRequested,
                  Kind::kBlockFreeCompleted,
                  Kind::kSegmentAlloc,
                  Kind::kSegmentFree,
                  Kind::kSegmentMap,
                  Kind::kSegmentUnmap,
                  Kind::kOom,
                  Kind::kScopeEnter,
                  Kind::kScopeExit,
                  Kind::kStepEnd};
  PickleWriter pickle(out);
  SnapshotWriter writer(reading, sites, categories, pickle);
  absl::StatusOr<std::unique_ptr<Model>> model;
  pickle.Dict([&] {
    pickle.String("device_traces");
    model = writer.WriteTraces(filter);
    if (!model.ok()) return;
    pickle.String("segments");
    writer.WriteSegments(**model, filter.device);
    pickle.String("external_annotations");
    writer.WriteAnnotations(filter.device.value_or(0));
    pickle.String("allocator_settings").Dict([&] {
      const auto settings = FindFact(reading.source.info().facts, fact::kAllocatorSettings);
      pickle.String("PYTORCH_CUDA_ALLOC_CONF").String(settings.value_or(""));
    });
  });
  if (!model.ok()) return model.status();
  pickle.Finish();
  Coverage coverage = AssessCoverage(reading.source, model->get());
  if (std::ranges::count((*model)->devices(), Basis::kBlocks, &Device::basis) == 0) {
    coverage.caveats.push_back(
        {"no_allocator", "The snapshot is empty: no event of PyTorch's allocator was recorded."});
  }
  return coverage;
}

}  // namespace vramshim
