// The digests of many processes: from the cache, or else read side by side.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/ranks/digest.h"

namespace vramshim {

struct DigestOptions {
  std::optional<int> device;
  std::vector<std::string> user_code;
  std::vector<std::string> symbol_folders;  // Those that the symbolizer was given.
  size_t threads = 1;
  std::function<void(double)> on_progress;  // Optional. Any thread may call it.
};

// In the order of `sources`, which are of one job. Their text lasts as long as `symbols`.
absl::StatusOr<std::vector<Digest>> ReadDigests(const std::vector<Source*>& sources,
                                                const DigestOptions& options, Symbols& symbols);

// Bytes carry a digest out of a thread's own Symbols, and into the cache.
std::string PackDigest(const Digest& digest);
// Its text goes into `symbols`. Nothing if these are not such bytes.
std::optional<Digest> UnpackDigest(std::string_view bytes, const ProcessInfo& info,
                                   Symbols& symbols);

}  // namespace vramshim
