// Opens what `diagnose` wrote.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace vramshim::bundle {

// `head` is from ReadHead().
bool Recognises(std::string_view head);

// A private folder with the bundle's recording, which lasts until the program ends. Nothing is
// written outside it, and only plain files within it, whatever the archive says.
absl::StatusOr<std::string> Unpack(const std::string& path);
// The same, into an empty folder of the caller's.
absl::Status UnpackInto(const std::string& path, const std::string& folder);

}  // namespace vramshim::bundle
