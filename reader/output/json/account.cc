#include "reader/output/json/account.h"

#include "reader/output/json/common.h"
#include "reader/output/reports/labels.h"

namespace vramshim {
namespace {

constexpr std::string_view kRowKinds[] = {"live",       "waiting", "free_cache",      "library",
                                          "pool_cache", "context", "other_processes", "unsplit",
                                          "free"};
constexpr std::string_view kOwnerKinds[] = {"unknown", "nvidia", "framework", "package", "user"};

void AddRow(const AccountRow& row, JsonWriter& json) {
  json.Field("kind", kRowKinds[static_cast<size_t>(row.kind)]);
  json.Field("bytes", row.bytes);
  json.Field("sampled", row.sampled);
  if (row.categories) WriteCategories(*row.categories, json.Key("categories"));
  if (row.kind == RowKind::kFreeCache) {
    json.Field("pool", IfKnown(row.pool));
    json.Field("largest_hole_bytes", row.largest_hole);
  } else if (row.kind == RowKind::kLibrary) {
    json.Field("name", row.owner.name);
    json.Field("owner", kOwnerKinds[static_cast<size_t>(row.owner.kind)]);
    json.Field("count", row.count);
    json.Field("inside_measured", !row.opaque);
    if (row.opaque) json.Field("exposed_by", row.opaque->setting);
  }
}

void AddReading(const HostReading& reading, JsonWriter& json) {
  json.Field("resident_bytes", reading.resident);
  json.Field("shared_bytes", reading.shared);
  json.Field("locked_bytes", reading.pinned);
  json.Field("children_bytes", reading.children);
  json.Field("children", reading.child_count);
  json.Field("machine_available_bytes", reading.available);
  json.Field("machine_total_bytes", reading.total);
}

void AddReading(const CgroupReading& reading, JsonWriter& json) {
  json.Field("used_bytes", reading.used);
  json.Field("reclaimable_bytes", reading.reclaimable);
  json.Field("limit_bytes", reading.limit);
  json.Field("oom_kills", reading.oom_kills);
}

}  // namespace

void WriteAccount(const Account& account, JsonWriter& json) {
  json.Object([&] {
    json.Field("total_bytes", account.total);
    json.Key("rows").Array([&] {
      for (const AccountRow& row : account.rows) {
        json.OneLine([&] { json.Object([&] { AddRow(row, json); }); });
      }
    });
    json.Field("not_resident_bytes", account.not_resident);
    json.Field("asleep_bytes", If(account.driver_recorded, account.asleep));
    json.Key("sample").ObjectOrNull(account.sample, [&](const SampleUsed& sample) {
      json.Field("offset_seconds", Seconds(sample.offset_ns));
      json.Field("correction_bytes", sample.correction);
      json.Objects("neighbours", sample.neighbours, [&](const Neighbour& neighbour) {
        json.Field("pid", neighbour.pid);
        json.Field("bytes", neighbour.bytes);
      });
    });
    json.Field("not_measured", IfAny(account.why_not_measured));
  });
}

void WriteHost(const ProcessSummary& process, JsonWriter& json) {
  const auto add_extremes = [&](const auto& extremes) {
    for (const auto& [key, reading] :
         {std::pair("peak", &extremes.peak), {"end", &extremes.last}}) {
      json.Key(key).Object([&] {
        AddMark(reading->mark, process.coverage, json);
        AddReading(*reading, json);
      });
    }
  };
  json.Object([&] {
    json.Field("pinned_bytes", If(process.driver_recorded, process.host.pinned));
    json.Field("peak_pinned_bytes", If(process.driver_recorded, process.host.peak_pinned));
    json.Key("process").ObjectOrNull(process.host.process, add_extremes);
    json.Key("cgroup").ObjectOrNull(process.host.cgroup, add_extremes);
  });
}

}  // namespace vramshim
