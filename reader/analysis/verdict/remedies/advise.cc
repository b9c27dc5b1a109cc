#include "reader/analysis/verdict/remedies/advise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reader/analysis/evidence/growth/forecast.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/remedies/remedies.h"
#include "reader/analysis/verdict/remedies/score.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {
namespace {

constexpr uint64_t kMostPieces = 16;
constexpr uint64_t kMostGrowth = 8;
constexpr uint64_t kFewestSteps = 3;
constexpr uint64_t kBatchesAWorker = 2;
constexpr double kLongWait = 0.3;
// Shares of the peak: to be listed, and to be worth a change that costs nothing.
constexpr double kNotable = 0.03;
constexpr double kWorthwhile = 0.1;
// Shares of the room: what a larger batch may fill, and from where a run is tight.
constexpr double kComfortable = 0.8;
constexpr double kTight = 0.9;

uint64_t Bytes(double bytes) { return static_cast<uint64_t>(std::clamp(bytes, 0.0, 1e18)); }

bool CostsNothing(const Advice& advice) {
  return advice.kind == "ddp_buckets" || advice.kind == "fused_optimizer";
}

bool CutsBatch(const Remedy& remedy) { return remedy.scaling.factors[Portion::kInput] != 1; }

std::string WithCaveat(std::string text, std::string_view caveat) {
  if (!caveat.empty()) absl::StrAppend(&text, " ", caveat);
  return text;
}

class Estimator {
 public:
  Estimator(Profile profile, const Practices& practices)
      : profile_(std::move(profile)), practices_(practices), peak_(profile_.PeakWith({})) {}

  const Profile& profile() const { return profile_; }
  double peak() const { return peak_; }
  uint64_t Saving(const Scaling& scaling) const {
    return Bytes(peak_ - profile_.PeakWith(scaling));
  }

  std::vector<Remedy> Remedies(uint64_t pieces) const {
    std::vector<Remedy> remedies = ListRemedies(profile_, practices_, pieces);
    for (auto& [advice, scaling] : remedies) {
      advice.bytes = Saving(scaling);
      advice.text = WithCaveat(
          absl::StrCat(advice.action, ". That saves about ", FormatSize(advice.bytes), "."),
          advice.caveat);
    }
    return remedies;
  }

  // What saves `needed`. It changes the results only if nothing else will do.
  std::vector<Remedy> Cover(uint64_t needed, bool may_cut_batch) const {
    const std::vector<Remedy> keeping = Cheapest(needed, may_cut_batch, false);
    return keeping.empty() ? Cheapest(needed, may_cut_batch, true) : keeping;
  }

 private:
  // The cheapest one that saves `needed`, or else the first two that do so together.
  std::vector<Remedy> Cheapest(uint64_t needed, bool may_cut_batch, bool may_change_results) const {
    for (const size_t count : {1, 2}) {
      for (uint64_t pieces = 2; pieces <= kMostPieces; pieces *= 2) {
        std::vector<Remedy> remedies = Remedies(pieces);
        std::erase_if(remedies, [&](const Remedy& remedy) {
          return (!may_cut_batch && CutsBatch(remedy)) ||
                 (!may_change_results && remedy.advice.changes_results);
        });
        for (size_t i = 0; i < remedies.size(); ++i) {
          if (remedies[i].advice.bytes >= needed) return {remedies[i]};
          for (size_t j = 0; count == 2 && j < i; ++j) {
            Scaling both = remedies[j].scaling;
            if (Saving(both *= remedies[i].scaling) >= needed) return {remedies[j], remedies[i]};
          }
        }
      }
    }
    return {};
  }

  Profile profile_;
  const Practices& practices_;
  double peak_;
};

std::vector<Advice> ListNotable(const Estimator& estimator, uint64_t pieces,
                                const std::vector<Remedy>& chosen) {
  std::vector<Advice> list;
  for (auto& [advice, scaling] : estimator.Remedies(pieces)) {
    advice.recommended = std::ranges::any_of(
        chosen, [kind = advice.kind](const Remedy& each) { return each.advice.kind == kind; });
    if (advice.recommended || advice.bytes > Bytes(kNotable * estimator.peak())) {
      list.push_back(std::move(advice));
    }
  }
  return list;
}

std::vector<Advice> AdviceOf(const std::vector<Remedy>& remedies) {
  std::vector<Advice> list;
  for (const Remedy& remedy : remedies) list.push_back(remedy.advice);
  return list;
}

uint64_t YetToCome(const Profile& profile, const Failure& failure) {
  // A first pass that was cut short had its gradients yet to make.
  const bool lacks_gradients =
      failure.mark.step == 0 && profile.is_training && profile.highest[Portion::kGradient] == 0;
  return profile.yet_to_come + (lacks_gradients ? Bytes(profile.highest[Portion::kParameter]) : 0);
}

std::vector<Advice> AdviseOnFailure(const Estimator& estimator, const Failure& failure,
                                    uint64_t shortfall, Review& review) {
  const uint64_t needed =
      std::max<uint64_t>(1, shortfall + YetToCome(estimator.profile(), failure));
  const std::vector<Remedy> chosen = estimator.Cover(needed, true);
  if (chosen.empty()) return ListNotable(estimator, 2, chosen);
  const auto cut = std::ranges::find_if(chosen, CutsBatch);
  const uint64_t pieces = cut == chosen.end() ? 2 : cut->advice.factor.value_or(2);
  Scaling together;
  for (const Remedy& remedy : chosen) together *= remedy.scaling;
  review.cure = {AdviceOf(chosen), estimator.Saving(together)};
  if (cut != chosen.end()) review.cure->without_batch = AdviceOf(estimator.Cover(needed, false));
  return ListNotable(estimator, pieces, chosen);
}

std::optional<Advice> AdviseLargerBatch(const Estimator& estimator, const Practices& practices,
                                        const Device& device, uint64_t room) {
  const Profile& profile = estimator.profile();
  if (!profile.is_training || !practices.calls_model) return std::nullopt;
  const auto cache = static_cast<double>(device.peak_reserved()) - estimator.peak();
  for (uint64_t factor = kMostGrowth; factor >= 2; factor /= 2) {
    auto [advice, scaling] = LargerBatch(practices, factor);
    const double peak = profile.PeakWith(scaling);
    if (peak + std::max(cache, 0.0) > kComfortable * static_cast<double>(room)) continue;
    advice.bytes = Bytes(peak - estimator.peak());
    advice.text = absl::StrCat(advice.action, ". The peak would be about ", FormatSize(Bytes(peak)),
                               " of ", FormatSize(room), ". ", advice.caveat);
    return advice;
  }
  return std::nullopt;
}

std::vector<Advice> AdviseOnHealthyRun(const Estimator& estimator, const Practices& practices,
                                       const Device& device, std::optional<uint64_t> room,
                                       uint32_t steps) {
  std::vector<Advice> list = ListNotable(estimator, 2, {});
  const bool is_tight = room && estimator.peak() > kTight * static_cast<double>(*room);
  std::optional<Advice> larger;
  if (room && steps >= kFewestSteps)
    larger = AdviseLargerBatch(estimator, practices, device, *room);
  const auto best = std::ranges::find_if(list, [&](const Advice& advice) {
    return (is_tight || CostsNothing(advice)) &&
           advice.bytes > Bytes(kWorthwhile * estimator.peak());
  });
  if (best != list.end()) {
    best->recommended = true;
    if (is_tight) best->text = "The GPU was nearly full. " + best->text;
  } else if (larger) {
    larger->recommended = true;
  }
  if (larger) list.push_back(*larger);
  return list;
}

std::optional<Advice> AdviseOnLoader(const Case& facts, const StepLogger& logger,
                                     const Practices& practices, const Profile& profile) {
  const double share = WaitShare(logger).value_or(0);
  if (share <= kLongWait || logger.pace().steps + 1 < kFewestSteps) return std::nullopt;
  const std::string_view scope = facts.symbols.text(facts.symbols.scope(logger.loader()).name);
  Advice advice{.kind = "data_loader",
                .action = ActionForLoader(practices, !absl::StrContains(scope, "SingleProcess"),
                                          facts.process.host.peak_pinned > (uint64_t{4} << 10)),
                .bytes = kWorkers * kBatchesAWorker * Bytes(profile.highest[Portion::kInput]),
                .effect = "adds_host",
                .recommended = true};
  advice.text = absl::StrFormat(
      "Steps spend %.0f%% of their time waiting for data. %s. %d more workers queue up to %s on "
      "the "
      "host.",
      100 * share, advice.action, kWorkers, FormatSize(advice.bytes));
  advice.text = WithCaveat(advice.text, kLoaderCaveat);
  return advice;
}

// What is live in such a pool would be allocated elsewhere, but the rest is of use to no one else.
std::optional<Advice> AdviseOnGraphPools(const DeviceSnapshot& snapshot, const Practices& practices,
                                         std::optional<uint64_t> shortfall) {
  if (!practices.captures_graphs) return std::nullopt;
  uint64_t idle = 0;
  for (const Segment& segment : snapshot.segments)
    idle += IsPrivate(segment.pool) ? segment.size : 0;
  for (const Block& block : snapshot.blocks) {
    if (IsPrivate(block.pool)) idle -= std::min(idle, block.size);
  }
  if (idle <= Bytes(kNotable * static_cast<double>(snapshot.usage.reserved))) return std::nullopt;
  Advice advice{"graph_pools", ActionForGraphPools(practices), idle, "saves_reserved"};
  advice.recommended = shortfall && idle >= *shortfall;
  advice.text = absl::StrCat(advice.action, ". Their pools hold ", FormatSize(idle),
                             " that nothing else can use.");
  return advice;
}

std::vector<Advice> ListAdvice(const Case& facts, const StepLogger& logger, const Device& device,
                               const Failure* failure, const ProcessSummary& process,
                               Review& review) {
  const Practices practices = FindPractices(facts.evidence.tallies(), logger);
  const DeviceSnapshot snapshot = device.Snapshot(failure ? *failure->state : device.peak());
  const Estimator estimator(
      MakeProfile(snapshot, failure ? logger.AtFailure(failure->mark.position) : logger.at_peak(),
                  failure, logger.categories(), practices),
      practices);
  if (failure != nullptr) review.yet_to_come = YetToCome(estimator.profile(), *failure);
  const std::optional<Decision>& decision = process.decision;
  const auto is_trouble = [](const Finding& finding) { return finding.severity > Severity::kInfo; };
  const bool is_healthy =
      !decision && !EndedBadly(facts.info()) && std::ranges::none_of(process.findings, is_trouble);
  std::vector<Advice> list;
  if (is_healthy) {
    list = AdviseOnHealthyRun(estimator, practices, device,
                              RoomOn(device, facts.evidence.tallies(), facts.info()),
                              facts.model.steps());
    if (const auto loader = AdviseOnLoader(facts, logger, practices, estimator.profile())) {
      for (Advice& other : list) other.recommended = false;
      list.insert(list.begin(), *loader);
    }
  } else if (failure && decision->shortfall && !decision->mistake &&
             (process.IsCausedBy(FindingKind::kCapacity) ||
              process.IsCausedBy(FindingKind::kSpike))) {
    const Situation* const situation = facts.evidence.SituationOf(*failure);
    const bool is_beside_loop = situation != nullptr && FailedBesideLoop(*situation, *failure);
    list = is_beside_loop ? ListNotable(estimator, 2, {})
                          : AdviseOnFailure(estimator, *failure, *decision->shortfall, review);
  }
  const bool blames_pools = process.IsCausedBy(FindingKind::kPrivatePool);
  if (is_healthy || blames_pools) {
    if (const auto pools = AdviseOnGraphPools(snapshot, practices,
                                              blames_pools ? decision->shortfall : std::nullopt)) {
      if (pools->recommended) review.replacement = list.size();
      list.push_back(*pools);
    }
  }
  return list;
}

}  // namespace

void Advise(const Case& facts, const StepLogger& logger, ProcessSummary& process) {
  const Failure* failure = nullptr;
  const Device* device = logger.Fullest(facts.model);
  if (process.decision && process.decision->oom) {
    const Failure& judged = facts.model.failures()[process.ooms[*process.decision->oom].number - 1];
    if (judged.in_allocator && judged.state && IfKnown(judged.requested)) {
      failure = &judged;
      device = facts.model.FindDevice(judged.device);
    }
  }
  auto review = std::make_shared<Review>();
  if (device != nullptr && device->basis() == Basis::kBlocks && HasHistory(facts.info())) {
    review->device = device->index();
    review->advice = ListAdvice(facts, logger, *device, failure, process, *review);
  }
  review->parts = MeasureParts(facts, logger);
  process.review = std::move(review);
}

}  // namespace vramshim
