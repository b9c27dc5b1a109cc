#include "shim/origin.h"

#include "shim/torch/autograd.h"

namespace vramshim::shim {

recorder::Origin CaptureOrigin(uint8_t device) {
  // First, because it notices when the thread has moved on to another backward pass.
  const format::Id stack = torch::CaptureStack().id;
  recorder::Origin origin = torch::CapturePhase(device);
  origin.stack = stack;
  if (torch::IsGradEnabled()) origin.flags |= format::kGradEnabled;
  return origin;
}

}  // namespace vramshim::shim
