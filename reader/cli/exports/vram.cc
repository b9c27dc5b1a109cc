#include "reader/output/exports/vram.h"

#include "reader/cli/exports/common.h"

namespace vramshim {
namespace {

absl::Status ExportVram(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const Coverage coverage,
                        WriteVram(call.Read(*source), call.device(), call.json()));
  NoteCaveats(call, coverage);
  return absl::OkStatus();
}

}  // namespace

ExportFormat VramFormat() {
  return {
      .name = "vram", .summary = "One GPU's steps and phases, for vramwatch", .run = ExportVram};
}

}  // namespace vramshim
