#include "reader/analysis/verdict/causes/leak.h"
#include "reader/analysis/verdict/limits.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/libraries.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {
namespace {

std::optional<uint64_t> Whole(std::optional<double> bytes) {
  if (!bytes) return std::nullopt;
  return std::llround(std::fmin(*bytes, 1e18));
}

std::string DescribeGrowth(const Leak& leak) {
  const std::string since = leak.rate.per_step && leak.since.step > 2
                                ? absl::StrCat(" since step ", FormatCount(leak.since.step))
                                : "";
  const std::string held =
      leak.blocks == 0 ? " in all" : absl::StrCat(" held in ", Counted(leak.blocks, "block"));
  return absl::StrCat(leak.kind == LeakKind::kConcatenation ? "Larger by " : "",
                      DescribeRate(leak.rate), since, ", ", FormatSize(leak.bytes), held, ".");
}

Figures FiguresOf(const Rate& rate, const Leak& leak) {
  return {{"bytes_per_step", Whole(rate.per_step)},
          {"bytes_per_iteration", Whole(rate.per_iteration)},
          {"bytes_per_hour", Whole(rate.per_hour)},
          {"site_bytes", leak.bytes},
          {"since_step", rate.per_step ? std::optional(leak.since.step) : std::nullopt}};
}

}  // namespace

Finding DescribeLeak(const Leak& leak, int device) {
  return {.kind = FindingKind::kLeak,
          .severity = leak.is_slight ? Severity::kInfo : Severity::kWarning,
          .device = device,
          .bytes = leak.bytes,
          .site = leak.site,
          .text = DescribeGrowth(leak),
          .evidence = FiguresOf(leak.rate, leak),
          .advice = AdviceFor(leak)};
}

Finding DescribeLeaks(const DeviceLeaks& device) {
  const Leak& largest = device.leaks.front();
  Finding finding = DescribeLeak(largest, device.device);
  finding.bytes = device.bytes;
  finding.evidence = FiguresOf(device.rate, largest);
  if (const auto lines = std::ranges::count(device.leaks, false, &Leak::is_slight);
      lines > 1 && device.bytes > largest.bytes + (largest.bytes / 50)) {
    absl::StrAppend(&finding.text, " With ", Counted(lines - 1, "other line"), " it is ",
                    DescribeRate(device.rate), " and ", FormatSize(device.bytes), ".");
  }
  if (const std::optional<Forecast>& forecast = device.forecast) {
    absl::StrAppend(&finding.text, " The GPU would be ", DescribeForecast(*forecast), ".");
    finding.evidence.emplace_back("full_at_step", forecast->step);
  }
  return finding;
}

std::optional<Claim> ClaimLeak(const Scene& scene) {
  const std::vector<DeviceLeaks>& devices = scene.situation.leaks.devices;
  const auto here = std::ranges::find(devices, scene.failure.device, &DeviceLeaks::device);
  if (here == devices.end()) return {};
  // Memory that grows in a private pool, or beside the allocator, is for those causes to claim.
  DeviceLeaks own{.device = here->device};
  for (const Leak& leak : here->leaks) {
    const bool is_outside = leak.kind == LeakKind::kDriver || leak.kind == LeakKind::kUnrecorded;
    if (leak.is_slight || leak.in_private_pool || (is_outside && scene.oom.has_allocator)) continue;
    // A pool takes piece after piece and gives none back, whatever goes on inside it.
    if (is_outside && leak.is_hoard &&
        OwnerOfMemory(scene.symbols, leak.stack).kind == OwnerKind::kFramework) {
      continue;
    }
    own.leaks.push_back(leak);
    own.bytes += leak.bytes;
    own.rate += leak.rate;
  }
  // Work that has fitted many times fails for whatever has changed, however little that is.
  const bool has_fitted = scene.situation.habits.back().earlier_rounds >= 3;
  if (own.leaks.empty() || (own.bytes < limits::kLeakToBlame.Of(scene.usable()) && !has_fitted))
    return {};
  // A loop that came to its end, before a new line failed, made what it was meant to.
  const Habit& failed = scene.situation.habits.back();
  if (own.leaks.front().is_hoard && failed.earlier_rounds == 0 && failed.blocks == 1) return {};
  Claim claim{DescribeLeaks(own)};
  const bool is_most = own.bytes >= limits::kFillingLeak.Of(scene.usable());
  const std::string_view filled =
      scene.binding_cap() ? " filled the allocator's share of the GPU" : " filled the GPU";
  claim.headline = absl::StrCat("a leak", At(claim.finding.site),
                                is_most ? filled : " took the room that was left");
  if (own.leaks.front().is_hoard) {
    claim.standing = Standing::kDoubtful;
  } else if (own.bytes >= limits::kRelentlessLeak.Of(scene.usable())) {
    claim.standing = Standing::kRelentless;
  }
  if (const Leak& largest = own.leaks.front(); scene.oom.has_allocator && !largest.is_hoard) {
    // Before the first step, nothing shows that the loop would have gone on for ever.
    const bool may_be_meant =
        scene.failure.mark.step == 0 && largest.kind == LeakKind::kTensors && !largest.is_of_models;
    absl::StrAppend(&claim.finding.advice,
                    may_be_meant ? " If the loop is meant to keep them, as for a data set or an "
                                   "unrolled sequence, it is too long for this GPU."
                                 : " A smaller batch would only delay the failure.");
  }
  return claim;
}

}  // namespace vramshim
