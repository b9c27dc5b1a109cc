#include "reader/analysis/program/variable.h"

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"

namespace vramshim {

std::string_view HoldKey(Hold hold) {
  constexpr std::string_view kKeys[] = {"variable", "graph",  "garbage",
                                        "unwound",  "native", "unknown"};
  return kKeys[static_cast<size_t>(hold)];
}

std::string NameOf(const Variable& variable) {
  switch (variable.hold) {
    case Hold::kVariable:
      return variable.path;
    case Hold::kGraph:
      return "the autograd graph of " + variable.path;
    case Hold::kGarbage:
      return "garbage in reference cycles";
    case Hold::kUnwound:
      return "only the failing expression";
    case Hold::kNative:
      return "C++ code, and no variable";
    case Hold::kUnknown:
      break;
  }
  return "not known";
}

std::string DescribeTensors(const Variable& variable) {
  if (variable.dtype.empty()) return Counted(variable.blocks, "block");
  return absl::StrCat(variable.blocks == 1 ? "" : FormatCount(variable.blocks) + " x ",
                      variable.dtype, variable.shape.empty() ? "" : " ", variable.shape);
}

std::string RemarksOn(const Variable& variable) {
  std::string remarks;
  if (variable.is_small_view) {
    remarks = variable.blocks == 1 ? "a view that keeps a far larger tensor"
                                   : "views that keep far larger tensors";
  }
  if (!variable.other_path.empty()) {
    absl::StrAppend(&remarks, remarks.empty() ? "" : "; ", "also held by ", variable.other_path);
  }
  return remarks;
}

std::string DescribeVariable(const Variable& variable) {
  const std::string remarks = RemarksOn(variable);
  return absl::StrCat(NameOf(variable), ": ", DescribeTensors(variable), " = ",
                      FormatSize(variable.bytes), remarks.empty() ? "" : " (" + remarks + ")");
}

}  // namespace vramshim
