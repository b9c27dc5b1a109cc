#include "reader/output/reports/libraries.h"

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/account.h"
#include "reader/output/json/common.h"
#include "reader/output/text/account.h"
#include "reader/output/text/common.h"

namespace vramshim {

void WriteLibraries(const LibrariesReport& report, JsonWriter& json) {
  WriteDocument(json, [&] {
    AddState(report.process, report.state, json, [&](size_t i) {
      WriteAccount(report.devices[i].account, json.Key("account"));
      json.Objects("libraries", report.devices[i].libraries, [&](const LibraryHolders& library) {
        json.Field("name", library.owner.name);
        json.Field("bytes", library.holders.total_bytes);
        WriteHolders(library.holders, &report.sites, json.Key("holders"));
        json.Field("other_bytes", library.holders.other_bytes);
      });
    });
  });
}

void WriteLibraries(const LibrariesReport& report, TextWriter& out) {
  WriteState(report.process, report.state, out, [&](size_t i) {
    WriteAccount(report.devices[i].account, out);
    for (const LibraryHolders& library : report.devices[i].libraries) {
      out.Heading(absl::StrCat(library.owner.name, ": ", FormatSize(library.holders.total_bytes)));
      WriteHolders(library.holders, report.process, out);
    }
  });
}

}  // namespace vramshim
