// Ranks that differ from the median one, and the lines that make them differ. Of peaks of 10, 10,
// 10.5 and 20 GiB the median is 10, so the last is an outlier. Its lines are then set against those
// of the median rank, and the few that explain a part of the gap are named.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "reader/analysis/ranks/parts.h"
#include "reader/analysis/text/units.h"

namespace vramshim {
namespace {

// A difference must be large in itself, beside the median, and beside the ranks' usual scatter.
constexpr uint64_t kLeastBytes = 16 << 20;
constexpr uint64_t kLeastPart = 10;
constexpr uint64_t kScatters = 5;
constexpr size_t kSites = 3;

std::optional<uint64_t> Measured(const RankRow& row, RankMeasure measure) {
  if (measure == RankMeasure::kOutside) return row.outside;
  return row.digest.devices.empty() ? std::nullopt : std::optional(row.peak);
}

std::vector<Share> SharesOf(const RankRow& row, RankMeasure measure) {
  const std::vector<DeviceDigest>& devices = row.digest.devices;
  if (measure == RankMeasure::kPeak) {
    return std::ranges::max_element(devices, {}, &DeviceDigest::peak)->holders;
  }
  std::vector<Share> shares;
  for (const DeviceDigest& device : devices) {
    shares.insert(shares.end(), device.libraries.begin(), device.libraries.end());
  }
  return shares;
}

std::vector<ShareDifference> FindDifferences(const Outlier& outlier,
                                             const std::vector<RankRow>& rows) {
  // By the path within its package, since hosts may install in different places.
  std::map<std::tuple<std::string, std::string_view, uint32_t>, ShareDifference> places;
  const auto entry_for = [&](const Share& share) -> ShareDifference& {
    const CodeFrame frame =
        share.library.empty() ? share.site.frame.value_or(CodeFrame{}) : CodeFrame{};
    const ShareDifference empty{.share = {share.site, share.library}};
    return places.try_emplace({share.library, ImportPath(frame.file), frame.line}, empty)
        .first->second;
  };
  for (const Share& share : SharesOf(rows[outlier.row], outlier.measure)) {
    entry_for(share).share.bytes += share.bytes;
  }
  for (const Share& share : SharesOf(rows[outlier.typical_row], outlier.measure)) {
    entry_for(share).typical_bytes += share.bytes;
  }
  const auto size = [](const ShareDifference& each) {
    return Distance(each.share.bytes, each.typical_bytes);
  };
  std::vector<ShareDifference> differences;
  for (const auto& [place, each] : places) {
    if ((each.share.bytes > each.typical_bytes) == (outlier.bytes > outlier.typical_bytes) &&
        size(each) >= Distance(outlier.bytes, outlier.typical_bytes) / kLeastPart) {
      differences.push_back(each);
    }
  }
  std::ranges::stable_sort(differences, std::greater(), size);
  differences.resize(std::min(differences.size(), kSites));
  return differences;
}

void AddOutliers(RankMeasure measure, Attempt& attempt, const std::vector<RankRow>& rows) {
  std::vector<std::pair<uint64_t, size_t>> values;
  for (const size_t row : attempt.rows) {
    const std::optional<uint64_t> bytes = Measured(rows[row], measure);
    if (bytes && rows[row].info().rank) values.emplace_back(*bytes, row);
  }
  if (values.size() < 2) return;
  const auto [typical, typical_row] = Median(values);
  std::vector<uint64_t> distances;
  for (const auto& [bytes, row] : values) distances.push_back(Distance(bytes, typical));
  const uint64_t least =
      std::max({kLeastBytes, typical / kLeastPart, kScatters * Median(std::move(distances))});
  for (const auto& [bytes, row] : values) {
    if (Distance(bytes, typical) < least) continue;
    Outlier outlier{row, measure, bytes, typical_row, typical};
    outlier.sites = FindDifferences(outlier, rows);
    attempt.outliers.push_back(std::move(outlier));
  }
}

}  // namespace

void FindOutliers(Attempt& attempt, const std::vector<RankRow>& rows) {
  AddOutliers(RankMeasure::kPeak, attempt, rows);
  AddOutliers(RankMeasure::kOutside, attempt, rows);
  std::ranges::stable_sort(attempt.outliers, std::greater(), [](const Outlier& each) {
    return std::pair(each.bytes > each.typical_bytes, Distance(each.bytes, each.typical_bytes));
  });
}

}  // namespace vramshim
