#include "reader/analysis/program/weight_casts.h"

#include <utility>

#include "reader/analysis/text/words.h"

namespace vramshim {
namespace {

bool IsInLayerWithWeights(StackId stack, const Symbols& symbols) {
  while (stack != 0 && symbols.frame(stack).kind != FrameKind::kPython) {
    stack = symbols.frame(stack).parent;
  }
  return stack != 0 && IsAny(WithinTorch(symbols.text(symbols.frame(stack).file)),
                             {"nn/modules/linear.py", "nn/modules/conv.py"});
}

}  // namespace

void WeightCasts::EndCall(CodeTable& code) {
  const Call call = std::exchange(call_, {});
  // Equal tensors may be the outputs of several layers that one line calls.
  const bool may_be_outputs = call.later_bytes == call.later_blocks * call.size;
  if (call.later_blocks == 0 || (may_be_outputs && !code.OfStack(call.stack).Has(kCasts)) ||
      !IsInLayerWithWeights(call.stack, code.symbols())) {
    return;
  }
  if (call.first >= found_.size()) found_.resize(call.first + 1);
  found_[call.first] = true;
}

}  // namespace vramshim
