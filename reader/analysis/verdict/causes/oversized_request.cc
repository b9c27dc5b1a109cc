#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

std::optional<Claim> ClaimOversizedRequest(const Scene& scene) {
  constexpr uint64_t kLargerThanAnyDevice = uint64_t{1} << 40;
  const uint64_t requested = IfKnown(scene.failure.requested).value_or(0);
  const std::optional<uint64_t> total =
      IdentifyDevice(scene.info(), scene.failure.device).total_bytes;
  if (requested <= total.value_or(scene.account.total.value_or(kLargerThanAnyDevice))) return {};
  const bool is_absurd = requested / 1000 > scene.size();
  return Claim{
      {.kind = FindingKind::kOversizedRequest,
       .bytes = requested,
       .site = scene.oom.site,
       .text = absl::StrCat("It asked for ", FormatSize(requested),
                            total ? ", and the whole GPU has " + FormatSize(*total) : "",
                            ". No amount of freeing would fit it."),
       .evidence = {{"device_bytes", total}},
       .advice = is_absurd ? "Check where this size comes from. One so large is usually garbage, "
                             "such as that left by an earlier error or a collective's timeout."
                           : absl::StrCat("Check the shapes here for an unintended broadcast. If "
                                          "they are right, compute the result in ",
                                          scene.PiecesFor(requested),
                                          " pieces, and reduce each at once.")},
      absl::StrCat("one request", At(scene.oom.site), " is larger than the whole GPU"),
      Standing::kImpossible};
}

}  // namespace vramshim
