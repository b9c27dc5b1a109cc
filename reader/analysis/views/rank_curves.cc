#include "reader/analysis/views/rank_curves.h"

#include <algorithm>
#include <atomic>

#include "absl/status/status_macros.h"
#include "reader/analysis/views/timeline.h"
#include "reader/input/parallel.h"

namespace vramshim {
namespace {

// So that a peak seldom shows in the part beside its own.
constexpr size_t kBucketsPerPart = 8;

const Series& TellingSeries(const DeviceTimeline& device) {
  for (const Gauge gauge : {Gauge::kAllocated, Gauge::kDriver}) {
    if (!device[gauge].empty()) return device[gauge];
  }
  return device[Gauge::kDeviceUsed];
}

absl::Status ReadRankCurve(Source& source, const RankRow& row, Interval<int64_t> window,
                           std::vector<std::optional<uint64_t>>& parts) {
  const int64_t start_ns = row.offset_ns + row.digest.coverage.first_time_ns;
  if (row.digest.devices.empty() || start_ns > window.highest) return absl::OkStatus();
  Symbols symbols;
  const TimelineRequest request{
      parts.size() * kBucketsPerPart,
      {std::max<int64_t>(window.lowest - start_ns, 0), window.highest - start_ns},
      std::ranges::max(row.digest.devices, {}, &DeviceDigest::peak).index};
  ABSL_ASSIGN_OR_RETURN(const Timeline timeline, BuildTimeline({source, symbols}, request));
  if (timeline.devices.empty()) return absl::OkStatus();

  const auto part_at = [&](int64_t elapsed_ns) {
    const double share = static_cast<double>(start_ns + elapsed_ns - window.lowest) /
                         static_cast<double>(window.highest - window.lowest + 1);
    return std::min(static_cast<size_t>(std::max(share, 0.0) * static_cast<double>(parts.size())),
                    parts.size() - 1);
  };
  int64_t begin_ns = timeline.begin_ns;
  for (const std::optional<Bucket>& bucket : TellingSeries(timeline.devices.front())) {
    const int64_t end_ns = std::min(begin_ns + timeline.bucket_ns - 1, timeline.end_ns);
    for (size_t part = part_at(begin_ns); bucket && part <= part_at(end_ns); ++part) {
      parts[part] = std::max(parts[part].value_or(0), bucket->highest.bytes);
    }
    begin_ns += timeline.bucket_ns;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RankCurves> ReadRankCurves(const RankComparison& comparison,
                                          const std::vector<Source*>& sources,
                                          const RankCurveRequest& request) {
  const std::vector<size_t>& rows = comparison.focused().rows;
  int64_t end_ns = 0;
  for (const size_t row : rows) end_ns = std::max(end_ns, comparison.rows[row].end_ns());
  RankCurves curves{
      {std::min(request.window_ns.lowest, end_ns), std::min(request.window_ns.highest, end_ns)}};
  curves.rows.assign(rows.size(), std::vector<std::optional<uint64_t>>(request.parts));
  std::vector<absl::Status> statuses(rows.size());
  std::atomic<size_t> done = 0;
  ForEachInParallel(rows.size(), request.threads, [&](size_t i) {
    statuses[i] = ReadRankCurve(*sources[rows[i]], comparison.rows[rows[i]], curves.window_ns,
                                curves.rows[i]);
    if (request.on_progress) {
      request.on_progress(static_cast<double>(++done) / static_cast<double>(rows.size()));
    }
  });
  for (const absl::Status& status : statuses) ABSL_RETURN_IF_ERROR(status);
  return curves;
}

}  // namespace vramshim
