#include "reader/analysis/moments/doings.h"

namespace vramshim {
namespace {

Doing DoingOfPhase(Phase phase) {
  constexpr std::string_view kWords[kPhaseCount] = {"while setting up",
                                                    "while loading data",
                                                    "in the forward pass",
                                                    "in the backward pass",
                                                    "in the optimizer's step",
                                                    "in evaluation",
                                                    ""};
  if (phase == Phase::kOther) return {};
  return {PhaseKey(phase), kWords[static_cast<size_t>(phase)]};
}

// Any program is at first taken to be setting up, and any plain line to be loading data.
bool IsShownByModel(Phase phase) { return phase != Phase::kSetup && phase != Phase::kData; }

}  // namespace

Doing Doings::At(const Failure& failure) const {
  const auto request = requests_.find(failure.sequence);
  if (request == requests_.end()) return {};
  const auto& [origin, under_way] = request->second;
  const Code code = phases_.code().OfStack(origin.stack);
  const Activity activity = phases_.ActivityOf(origin);
  Phase phase = phases_.PhaseOf(origin);
  // A line that has never got its memory has no past to go by.
  if (activity == Activity::kNone && phase == Phase::kOther &&
      (under_way == Phase::kForward || under_way == Phase::kEvaluation)) {
    const bool has_gradients = (origin.flags & format::kGradEnabled) != 0;
    if (under_way == Phase::kForward || !has_gradients) phase = under_way;
  }
  Doing doing;
  if (code.Has(kEvaluates)) {
    doing = DoingOfPhase(Phase::kEvaluation);
  } else if (code.Has(kGenerates)) {
    doing = {"generation", "while generating"};
  } else if (MakesWeights(activity)) {
    doing = {PhaseKey(Phase::kSetup), activity == Activity::kLoadingWeights
                                          ? "while loading weights"
                                          : "while building a model"};
  } else if (activity != Activity::kNone || IsShownByModel(phase)) {
    doing = DoingOfPhase(phase);
  }
  doing.named_phase = phases_.NamedPhaseOf(origin.scope);
  return doing;
}

Doing Doings::Latest() const {
  if (phases_.waits_for_data()) return DoingOfPhase(Phase::kData);
  return IsShownByModel(phases_.current()) ? DoingOfPhase(phases_.current()) : Doing{};
}

}  // namespace vramshim
