#include "reader/analysis/ranks/read_digests.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/source_limits.h"
#include "reader/analysis/ranks/digest_bytes.h"
#include "reader/input/cache.h"
#include "reader/input/packed_info.h"
#include "reader/input/parallel.h"
#include "recorder/hash.h"

namespace vramshim {
namespace {

// The description is part of it, since the files alone do not say how a process ended.
std::optional<uint64_t> StampOf(const Source& source) {
  if (IsImported(source.info()) || source.info().ending == Ending::kRunning) return std::nullopt;
  const std::optional<uint64_t> files = StampOfFolder(source.info().path);
  if (!files) return std::nullopt;
  Packer packer;
  packer(*files, source.info());
  return HashText(std::move(packer).Take());
}

std::string CacheName(const ProcessInfo& first, const DigestOptions& options) {
  std::error_code error;
  Packer packer;
  packer(std::string_view("digests"), std::filesystem::current_path(error).string(), first.job,
         options.device, options.user_code, options.symbol_folders);
  return std::move(packer).Take();
}

absl::StatusOr<std::string> ReadPacked(Source& source, const DigestOptions& options, Cache& cache) {
  const std::optional<uint64_t> stamp = StampOf(source);
  const std::string key = absl::StrCat(source.info().pid.value_or(0), " ", source.info().path);
  if (auto known = stamp ? cache.Find(key, *stamp) : std::nullopt) return *std::move(known);
  Symbols symbols;
  Sites sites(symbols, options.user_code);
  const absl::StatusOr<Digest> digest = MakeDigest({source, symbols}, options.device, sites);
  if (!digest.ok()) return digest.status();
  std::string bytes = PackDigest(*digest);
  // Damage may be a failed read, which the next run would not meet.
  if (stamp && source.damage().empty() && StampOf(source) == stamp) cache.Store(key, *stamp, bytes);
  return bytes;
}

}  // namespace

absl::StatusOr<std::vector<Digest>> ReadDigests(const std::vector<Source*>& sources,
                                                const DigestOptions& options, Symbols& symbols) {
  Cache cache(CacheName(sources.front()->info(), options));
  std::vector<absl::StatusOr<std::string>> packed(sources.size());
  std::atomic<size_t> done = 0;
  // Other tools' files are in memory by now, and their processes may share it.
  const auto is_imported = [](const Source* each) { return IsImported(each->info()); };
  const size_t threads = std::ranges::any_of(sources, is_imported) ? 1 : options.threads;
  ForEachInParallel(sources.size(), threads, [&](size_t index) {
    packed[index] = ReadPacked(*sources[index], options, cache);
    if (!options.on_progress) return;
    options.on_progress(static_cast<double>(++done) / static_cast<double>(sources.size()));
  });
  cache.Save();

  std::vector<Digest> digests;
  for (size_t index = 0; index < sources.size(); ++index) {
    if (!packed[index].ok()) return packed[index].status();
    std::optional<Digest> digest = UnpackDigest(*packed[index], sources[index]->info(), symbols);
    if (!digest) {
      return absl::DataLossError(
          "The cache is damaged. Set VRAMSHIM_CACHE_DIR=none to do without.");
    }
    digests.push_back(*std::move(digest));
  }
  return digests;
}

}  // namespace vramshim
