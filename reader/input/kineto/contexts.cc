#include "reader/input/kineto/contexts.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/input/import/torch_steps.h"

namespace vramshim::kineto {
namespace {

using format::ScopeSource;

constexpr size_t kMaxNesting = 1024;
constexpr std::string_view kAutogradPrefix = "autograd::engine::evaluate_function: ";

// Old traces have only the node's own name.
bool IsAutogradNode(std::string_view name) {
  return name.starts_with(kAutogradPrefix) || name == "torch::autograd::AccumulateGrad" ||
         name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with("Backward");
}

}  // namespace

Contexts::Contexts(Trace& trace) : trace_(trace) {
  std::vector<Range>& ranges = trace.ranges;
  std::ranges::stable_sort(ranges, {}, [](const Range& range) {
    return std::tuple(range.thread, range.begin_ns, -range.end_ns);
  });
  std::vector<size_t> open;
  for (const Range& range : ranges) {
    while (!open.empty() &&
           (open.size() == kMaxNesting || ranges[open.back()].thread != range.thread ||
            ranges[open.back()].end_ns <= range.begin_ns)) {
      open.pop_back();
    }
    const size_t parent = open.empty() ? kNoParent : open.back();
    open.push_back(nodes_.size());
    nodes_.push_back({Enter(parent == kNoParent ? Context() : Within(parent), range), parent});
  }
}

Context Contexts::At(uint32_t thread, int64_t time_ns) const {
  const std::vector<Range>& ranges = trace_.ranges;
  const auto after = std::ranges::upper_bound(
      ranges, std::pair(thread, time_ns), {},
      [](const Range& range) { return std::pair(range.thread, range.begin_ns); });
  if (after == ranges.begin() || std::prev(after)->thread != thread) return {};
  size_t index = after - ranges.begin() - 1;
  while (index != kNoParent && ranges[index].end_ns < time_ns) index = nodes_[index].parent;
  return index == kNoParent ? Context() : Within(index);
}

Context Contexts::Enter(Context context, const Range& range) {
  std::string_view name = trace_.symbols.text(range.name);
  if (range.call_stack != 0) context.stack = ParseCallStack(range.call_stack);
  if (range.kind == RangeKind::kPythonCall) {
    if (absl::ConsumePrefix(&name, "nn.Module: ")) {
      context.scope = Nest(context.scope, name, ScopeSource::kModule);
    } else {
      context.stack = Call(context.stack, name);
    }
  } else if (range.kind == RangeKind::kAnnotation) {
    if (!IsProfilerStep(name))
      context.scope = Nest(context.scope, name, ScopeSource::kRecordFunction);
  } else {
    if (!context.in_backward && IsAutogradNode(name)) {
      context.in_backward = true;
      context.scope = Nest(context.scope, "backward", ScopeSource::kBackward);
      context.stack = trace_.symbols.Intern(
          Frame{.kind = FrameKind::kAutograd,
                .parent = context.stack,
                .function = trace_.symbols.Intern(absl::StripPrefix(name, kAutogradPrefix))});
    }
    context.in_operator = true;
    context.scope = Nest(context.scope, name, ScopeSource::kOperator);
  }
  return context;
}

ScopeId Contexts::Nest(ScopeId parent, std::string_view name, ScopeSource source) {
  return trace_.symbols.Intern(Scope{parent, trace_.symbols.Intern(name), source});
}

// A frame is "file(line): function". Anything else, such as a built-in, leaves the stack as it is.
StackId Contexts::Call(StackId caller, std::string_view frame) {
  const size_t close = frame.rfind("): ");
  const size_t open = frame.rfind('(', close);
  uint32_t line = 0;
  if (close == frame.npos || open == frame.npos ||
      !absl::SimpleAtoi(frame.substr(open + 1, close - open - 1), &line)) {
    return caller;
  }
  Symbols& symbols = trace_.symbols;
  return symbols.Intern(Frame{.parent = caller,
                              .function = symbols.Intern(frame.substr(close + 3)),
                              .file = symbols.Intern(frame.substr(0, open)),
                              .line = line});
}

StackId Contexts::ParseCallStack(StringId text) {
  const auto [known, added] = call_stacks_.try_emplace(text, 0);
  if (added) {
    const std::vector<std::string_view> frames = absl::StrSplit(trace_.symbols.text(text), ';');
    for (const std::string_view frame : frames | std::views::reverse) {
      known->second = Call(known->second, frame);
    }
  }
  return known->second;
}

}  // namespace vramshim::kineto
