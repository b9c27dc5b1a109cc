#include "reader/analysis/leaks/passes.h"

#include <string_view>

#include "absl/strings/match.h"

namespace vramshim {
namespace {

Work WorkOf(const Symbols& symbols, const Frame& frame) {
  if (frame.kind == FrameKind::kAutograd) return Work::kBackward;
  if (frame.kind != FrameKind::kPython) return Work::kPlain;
  const std::string_view function = symbols.text(frame.function);
  const std::string_view file = symbols.text(frame.file);
  if (function == "_call_impl" || function == "forward") return Work::kForward;
  if (function == "load_state_dict" || function == "from_pretrained" || function == "load_file" ||
      file.ends_with("torch/serialization.py")) {
    return Work::kLoading;
  }
  if (function == "_engine_run_backward") return Work::kBackward;
  if (function == "__init__" || function == "_apply" || function == "deepcopy") {
    return Work::kBuilding;
  }
  return absl::StrContains(file, "torch/optim/") ? Work::kOptimizer : Work::kPlain;
}

}  // namespace

Statement StatementOf(const Symbols& symbols, StackId stack) {
  Statement statement{stack};
  bool in_python = false;
  for (; stack != 0; stack = symbols.frame(stack).parent) {
    const Frame& frame = symbols.frame(stack);
    if (frame.kind == FrameKind::kPython && !in_python) {
      in_python = true;
      if (statement.work == Work::kPlain) statement.stack = stack;
    }
    const Work work = WorkOf(symbols, frame);
    // An optimizer that is given a closure runs whole passes.
    const bool is_closure = work == Work::kOptimizer &&
                            (statement.work == Work::kForward || statement.work == Work::kBackward);
    if (work != Work::kPlain && !is_closure) statement = {frame.parent, work};
  }
  return statement;
}

}  // namespace vramshim
