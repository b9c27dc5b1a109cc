// Feeds each request and free of a recording to all the trials of its device.
#include <algorithm>
#include <deque>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "reader/analysis/whatif/trial.h"

namespace vramshim::whatif {
namespace {

using format::Kind;

class DeviceTrials {
 public:
  DeviceTrials(int index, const Conditions& conditions, const std::vector<Setup>& setups,
               Agreement& agreement)
      : index_(static_cast<uint8_t>(index)), changes_(conditions.changes), agreement_(agreement) {
    for (const Setup& setup : setups) trials_.emplace_back(setup, conditions, index);
  }

  void Resume(const Model& model) {
    const Device* const device = model.FindDevice(index_);
    if (device == nullptr) return;
    const DeviceSnapshot state = device->Snapshot(model.now());
    for (const Block& block : state.blocks) slots_[block.address] = slot_count_++;
    for (Trial& trial : trials_) trial.Resume(state);
  }

  // Before the model has seen the event.
  void Note(const Event& event, const Model& model, const Requests& requests) {
    const Mark now{model.now().position + 1, std::max<int64_t>(event.time_ns, 0), event.step};
    for (; !changes_.empty() && changes_.front().position <= now.position;
         changes_ = changes_.subspan(1)) {
      in_retry_ |= changes_.front().kind == Change::Kind::kRetry;
      for (Trial& trial : trials_) trial.Apply(changes_.front(), now);
    }
    switch (event.kind) {
      case Kind::kBlockAlloc:
      case Kind::kOom:
        Ask(event, requests.Of(event), model, now);
        break;
      case Kind::kBlockFree:
      case Kind::kBlockFreeCompleted:
        Free(event.As<format::BlockFree>().address);
        break;
      case Kind::kBlockFreeRequested:
        if (const auto entry = slots_.find(event.As<format::BlockFreeRequested>().address);
            entry != slots_.end()) {
          for (Trial& trial : trials_) trial.Await(entry->second);
        }
        break;
      case Kind::kSegmentAlloc:
      case Kind::kSegmentMap:
        if (!growth_) {
          const auto segment = event.As<format::SegmentMap>();
          growth_ = Growth{segment.address, segment.size, event.kind == Kind::kSegmentMap};
        }
        break;
      default:
        break;
    }
  }

  const std::deque<Trial>& trials() const { return trials_; }
  bool has_forced_frees() const { return has_forced_frees_; }

 private:
  void Ask(const Event& event, const Request& request, const Model& model, const Mark& now) {
    const auto recorded = event.As<format::BlockAlloc>();
    std::optional<Slot> slot;
    if (event.kind == Kind::kBlockAlloc) slot = Occupy(recorded.address);

    const auto block = trials_.front().Ask(request, slot, growth_, now);
    for (auto trial = trials_.begin() + 1; trial != trials_.end(); ++trial) {
      trial->Ask(request, slot, growth_, now);
    }
    const Device* const device = model.FindDevice(index_);
    ++agreement_.requests;
    if (block.has_value() == slot.has_value()) {
      if (!block || (block->address == recorded.address && block->size == recorded.size)) {
        ++agreement_.same_blocks;
      }
      if (trials_.front().reserved() == (device != nullptr ? device->usage().reserved : 0)) {
        ++agreement_.same_reserved;
      }
    }

    growth_.reset();
    in_retry_ = false;
    has_forced_frees_ |= !forced_frees_.empty();
    for (const Slot forced : forced_frees_) Vacate(forced);
    forced_frees_.clear();
  }

  Slot Occupy(uint64_t address) {
    Slot slot = slot_count_;
    if (vacant_slots_.empty()) {
      ++slot_count_;
    } else {
      slot = vacant_slots_.back();
      vacant_slots_.pop_back();
    }
    const auto [entry, is_new] = slots_.try_emplace(address, slot);
    if (!is_new) Vacate(std::exchange(entry->second, slot));  // Its free was lost.
    return slot;
  }

  // A trial gets a forced free before the request only by making a retry of its own.
  void Free(uint64_t address) {
    const auto entry = slots_.find(address);
    if (entry == slots_.end()) return;
    in_retry_ ? forced_frees_.push_back(entry->second) : Vacate(entry->second);
    slots_.erase(entry);
  }

  void Vacate(Slot slot) {
    for (Trial& trial : trials_) trial.Free(slot);
    vacant_slots_.push_back(slot);
  }

  uint8_t index_;
  std::span<const Change> changes_;  // Those still to come.
  Agreement& agreement_;
  std::deque<Trial> trials_;
  absl::flat_hash_map<uint64_t, Slot> slots_;  // By recorded address.
  std::vector<Slot> vacant_slots_;
  Slot slot_count_ = 0;
  bool has_forced_frees_ = false;

  // For the next request.
  std::optional<Growth> growth_;
  bool in_retry_ = false;
  std::vector<Slot> forced_frees_;
};

void AddDevice(const Outcome& device, Outcome& all) {
  const auto position = [](const std::optional<FailedRequest>& one) { return one->mark.position; };
  all.peak_reserved = std::max(all.peak_reserved, device.peak_reserved);
  all.retries += device.retries;
  all.ooms_served += device.ooms_served;
  all.rests_on_guessed_addresses |= device.rests_on_guessed_addresses;
  if (device.spare) all.spare = std::min(*device.spare, all.spare.value_or(*device.spare));
  if (device.new_failure &&
      (!all.new_failure || position(device.new_failure) < position(all.new_failure))) {
    all.new_failure = device.new_failure;
  }
  if (device.repeated_failure && (!all.repeated_failure || position(device.repeated_failure) >
                                                               position(all.repeated_failure))) {
    all.repeated_failure = device.repeated_failure;
  }
}

}  // namespace

absl::StatusOr<TrialResults> RunTrials(const Reading& reading,
                                       const std::map<int, Conditions>& devices,
                                       const std::vector<Setup>& setups) {
  TrialResults results{std::vector<Outcome>(setups.size())};
  std::map<int, DeviceTrials> trials;
  for (const auto& [index, conditions] : devices) {
    trials.try_emplace(index, index, conditions, setups, results.agreement);
  }
  Requests requests(reading.symbols);
  bool has_begun = false;
  const auto replayed = Replay(reading, [&](const Event& event, const Model& model) {
    if (model.thinned()) return true;
    if (!std::exchange(has_begun, true)) {
      for (auto& [index, device] : trials) device.Resume(model);
    }
    requests.Note(event);
    if (const auto device = trials.find(event.device); device != trials.end()) {
      device->second.Note(event, model, requests);
    }
    return true;
  });
  if (!replayed.ok()) return replayed.status();

  for (const auto& [index, device] : trials) {
    results.retries_forced_frees |= device.has_forced_frees();
    for (size_t i = 0; i < setups.size(); ++i) {
      AddDevice(device.trials()[i].outcome(), results.outcomes[i]);
    }
  }
  return results;
}

}  // namespace vramshim::whatif
