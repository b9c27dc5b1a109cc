// What the ending of a file's name promises about its contents.
#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace vramshim {

// A format is one of these, or the name of one of `export`.
inline constexpr std::string_view kTextFormat = "text";
inline constexpr std::string_view kJsonFormat = "json";
inline constexpr std::string_view kPageFormat = "html";
inline constexpr std::string_view kBundleFormat = "bundle";

// Empty if the name promises nothing that we write.
std::string_view FormatOfName(std::string_view path);

// Fails if the name promises another format. An ending that is not known promises nothing.
absl::Status CheckNameFits(std::string_view path, std::string_view format);

// Such as train.log, Slurm's slurm-7.out, and PBS's train.o7.
bool IsNameOfLog(std::string_view path);

}  // namespace vramshim
