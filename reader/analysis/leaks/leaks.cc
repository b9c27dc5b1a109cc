#include "reader/analysis/leaks/leaks.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"

namespace vramshim {

Rate& Rate::operator+=(const Rate& other) {
  for (const auto clock : {&Rate::per_step, &Rate::per_iteration, &Rate::per_hour}) {
    if (other.*clock) this->*clock = (this->*clock).value_or(0) + *(other.*clock);
  }
  return *this;
}

std::string_view NameOf(LeakKind kind) {
  constexpr std::string_view kNames[] = {"tensors", "graph",    "evaluation", "concatenation",
                                         "driver",  "counters", "unrecorded"};
  return kNames[static_cast<size_t>(kind)];
}

std::string DescribeRate(const Rate& rate) {
  const auto size = [](double bytes) { return FormatSize(std::llround(std::fmin(bytes, 1e18))); };
  if (rate.per_step) return size(*rate.per_step) + " a step";
  if (rate.per_iteration) return size(*rate.per_iteration) + " an iteration";
  return rate.per_hour ? size(*rate.per_hour) + " an hour" : "an unknown rate";
}

std::string DescribeForecast(const Forecast& forecast) {
  std::string text = "full";
  if (forecast.step) {
    absl::StrAppend(&text, " at about step ", FormatCount(*forecast.step));
  } else if (forecast.more_iterations) {
    absl::StrAppend(&text, " in about ", FormatCount(*forecast.more_iterations),
                    " more iterations");
  }
  if (forecast.after_ns) {
    absl::StrAppend(&text, text == "full" ? " " : ", ", FormatDuration(*forecast.after_ns),
                    " after the end of the recording");
  }
  return text;
}

std::string AdviceFor(const Leak& leak) {
  const std::string call =
      leak.statement.frame ? "the call at " + Place(*leak.statement.frame) : "the model";
  switch (leak.kind) {
    case LeakKind::kTensors:
      if (leak.is_of_models && !leak.is_hoard) {
        return "Earlier models, their copies or their optimizers are still referred to. Delete "
               "each when it has served, or keep a copy of its state_dict() on the host.";
      }
      return leak.is_hoard
                 ? "Stop keeping these tensors, if nothing uses them later. If they are all needed "
                   "at once, the job does not "
                   "fit: keep them on the host."
                 : "Stop keeping these tensors, or keep .detach().cpu() of them. A slice, an "
                   "autograd graph or a reference cycle can keep them too. Detaching changes the "
                   "results if a later backward() needs them.";
    case LeakKind::kGraph:
      return absl::StrCat("Something keeps a result of ", call,
                          ", and with it the whole graph. Keep loss.item() or .detach() instead. "
                          "That changes the results if a later backward() needs that graph.");
    case LeakKind::kEvaluation:
      return absl::StrCat("No backward pass follows ", call,
                          ". To evaluate, run it under torch.no_grad(). To accumulate gradients, "
                          "call backward() on each loss in turn, weighted as it is in the total.");
    case LeakKind::kConcatenation:
      return "Collect the pieces on the host. Reducing each batch's result before keeping it "
             "changes the results, unless they add up, as sums and counts do.";
    case LeakKind::kDriver:
      return "Free each of these allocations, or make one and reuse it.";
    case LeakKind::kCounters:
      return "Totals do not say which line it is. Record the job with vramshim-run to find out.";
    case LeakKind::kUnrecorded:
      return "Look for handles, plans, graphs or compiled kernels that are made again and again.";
  }
  return "";
}

}  // namespace vramshim
