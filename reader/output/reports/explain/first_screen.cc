// The answer and the figures that bear on it, on one screen.
#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "reader/analysis/text/units.h"
#include "reader/analysis/verdict/names.h"
#include "reader/output/reports/breakdown.h"
#include "reader/output/reports/explain/explain.h"
#include "reader/output/reports/explain/rehearse.h"
#include "reader/output/reports/groups.h"
#include "reader/output/reports/listed_processes.h"
#include "reader/output/style/unicode.h"
#include "reader/output/text/account.h"
#include "reader/output/text/common.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

constexpr size_t kScreenLines = 40;

// How many of each thing are shown, or in how many lines each.
struct ScreenRoom {
  size_t headline_lines = 4;
  size_t gaps = 1;  // Between the parts below the account.
  size_t source = 1;
  size_t cause_lines = 12;
  size_t advice_lines = 16;
  size_t commands = 1;
  size_t rehearsal_lines = 8;
  size_t options = 3;
  size_t option_lines = 2;
  size_t warnings = 3;
  size_t notes = 2;
  size_t finding_lines = 6;
  size_t peaks = 4;
  size_t account_rows = 14;
  size_t holders = 3;
  size_t library_lines = 4;
  size_t module_lines = 2;
  size_t extra_lines = 2;  // Of the host, the watchdog and the score.
  size_t rank_lines = 5;
  size_t caveats = 8;
  size_t caveat_lines = 5;
};

// What gives way, in this order, until the screen fits. What the recording lacks goes last.
constexpr std::pair<size_t ScreenRoom::*, size_t> kScreenCuts[] = {
    {&ScreenRoom::extra_lines, 0},
    {&ScreenRoom::notes, 1},
    {&ScreenRoom::holders, 2},
    {&ScreenRoom::finding_lines, 4},
    {&ScreenRoom::gaps, 0},
    {&ScreenRoom::library_lines, 3},
    {&ScreenRoom::module_lines, 1},
    {&ScreenRoom::holders, 0},
    {&ScreenRoom::rank_lines, 3},
    {&ScreenRoom::peaks, 1},
    {&ScreenRoom::notes, 0},
    {&ScreenRoom::account_rows, 9},
    {&ScreenRoom::options, 2},
    {&ScreenRoom::caveat_lines, 2},
    {&ScreenRoom::finding_lines, 2},
    {&ScreenRoom::option_lines, 1},
    {&ScreenRoom::library_lines, 2},
    {&ScreenRoom::account_rows, 7},
    {&ScreenRoom::warnings, 1},
    {&ScreenRoom::rank_lines, 2},
    {&ScreenRoom::rehearsal_lines, 4},
    {&ScreenRoom::cause_lines, 5},
    {&ScreenRoom::account_rows, 5},
    {&ScreenRoom::module_lines, 0},
    {&ScreenRoom::advice_lines, 8},
    {&ScreenRoom::library_lines, 0},
    {&ScreenRoom::options, 0},
    {&ScreenRoom::caveat_lines, 1},
    {&ScreenRoom::rehearsal_lines, 1},
    {&ScreenRoom::source, 0},
    {&ScreenRoom::cause_lines, 3},
    {&ScreenRoom::headline_lines, 2},
    {&ScreenRoom::warnings, 0},
    {&ScreenRoom::caveats, 3},
    {&ScreenRoom::commands, 0},
    {&ScreenRoom::account_rows, 3},
    {&ScreenRoom::rank_lines, 1},
    {&ScreenRoom::advice_lines, 4}};

// The moment that the screen accounts for: the verdict's OOM, or else the highest peak.
struct ScreenMoment {
  std::string title;
  const Account* account = nullptr;
  const Holders* holders = nullptr;
  const Breakdown* breakdown = nullptr;
  NamedMemory names;
};

std::vector<const DeviceSummary*> FullestFirst(const ProcessSummary& process) {
  std::vector<const DeviceSummary*> devices;
  devices.reserve(process.devices.size());
  for (const DeviceSummary& device : process.devices) devices.push_back(&device);
  std::ranges::stable_sort(devices, std::greater(), [](const DeviceSummary* each) {
    return each->peak_holders.total_bytes;
  });
  return devices;
}

ScreenMoment FindScreenMoment(const ProcessSummary& process, const OomSummary* oom) {
  if (oom != nullptr && oom->state) {
    return {DescribeDevice(*process.info, oom->failure.device) + " when the request failed",
            oom->state->account ? &*oom->state->account : nullptr, &oom->state->holders,
            &BreakdownAtOom(process, oom->number), NamesAtOom(process, oom->number)};
  }
  if (process.devices.empty()) return {};
  const DeviceSummary& device = *FullestFirst(process).front();
  const int index = device.identity.index;
  return {absl::StrCat("GPU ", index, HasHistory(*process.info) ? " at the peak" : ""),
          &device.peak_account, &device.peak_holders, &BreakdownAtPeak(process, index),
          NamesAtPeak(process, index)};
}

class FirstScreen {
 public:
  FirstScreen(const ExplainReport& report, const ScreenRoom& room, TextWriter& out)
      : report_(report),
        verdict_(report.explanation.verdict),
        process_(report.subject()),
        oom_(verdict_.oom ? &process_.ooms[*verdict_.oom] : nullptr),
        moment_(FindScreenMoment(process_, oom_)),
        room_(room),
        out_(out) {}

  void Write() {
    Within(room_.headline_lines, [&] { WriteHeadline(report_, out_); });
    out_.Gap();
    WriteCause();
    if (!verdict_.text.empty()) WriteRemedies();
    if (room_.commands != 0) WriteHowToRehearse(report_, room_.rehearsal_lines, out_);
    if (oom_ != nullptr) Within(room_.cause_lines, [&] { WriteFailure(); });
    WriteOtherFindings();
    if (oom_ == nullptr) WritePeaks();
    WriteScreenAccount();
    out_.Gap();
    WriteWhoHeldIt();
    if (room_.gaps != 0) out_.Gap();
    if (verdict_.text.empty()) WriteRemedies();
    Within(room_.rank_lines, [&] { WriteRanksInWords(report_, out_); });
    WriteExtras();
    WriteRecord();
  }

 private:
  template <typename Write>
  void Within(size_t lines, Write write) {
    if (lines == 0) return;
    out_.LimitParagraphs(lines);
    write();
    out_.LimitParagraphs(SIZE_MAX);
  }

  // That of the blamed line, or else of the line that holds the most.
  const Inside* OpenedLine() const {
    if (moment_.breakdown == nullptr || moment_.breakdown->insides.empty()) return nullptr;
    const Inside* const blamed = moment_.breakdown->InsideOf(verdict_.site);
    return blamed != nullptr ? blamed : &moment_.breakdown->insides.front();
  }

  void WriteCause() {
    if (verdict_.text.empty()) return;
    std::string_view label = LabelOfCause(verdict_);
    if (verdict_.site.frame) {
      Within(room_.headline_lines, [&] {
        const std::string_view own = std::exchange(label, "");
        if (room_.source == 0) return out_.Labelled(own, DescribeSite(verdict_.site));
        WriteSite(own, verdict_.site, *process_.info, out_);
      });
    }
    Within(room_.cause_lines, [&] { out_.Labelled(label, verdict_.text); });
    Within(room_.headline_lines, [&] { WriteHeldBy(verdict_.variable, out_); });
  }

  void WriteRemedies() {
    const bool has_command = !verdict_.command.empty() && room_.commands != 0;
    if (has_command) out_.Command("Try", verdict_.command);
    Within(room_.advice_lines, [&] {
      out_.LabelledIfAny(has_command ? "" : "Try", verdict_.advice, Style::kGreen);
      WriteTips(report_.explanation, out_);
    });
    const std::vector<const Advice*> options = OtherRemedies(report_.explanation);
    for (size_t i = 0; i < std::min(options.size(), room_.options); ++i) {
      out_.Labelled(i == 0 ? LabelOfOtherRemedies(report_.explanation) : "",
                    DescribeBriefly(*options[i], room_.option_lines));
    }
  }

  void WriteFailure() {
    const std::optional<CodeFrame>& frame = oom_->site.frame;
    const size_t count = process_.ooms.size();
    out_.Labelled(
        "Failed",
        absl::StrCat(DescribeRequest(*oom_, process_), frame ? " At " + Place(*frame) + "." : "",
                     count == 1 ? ""
                                : absl::StrCat(" It is OOM ", oom_->number, " of ",
                                               FormatCount(count), ".")));
  }

  void WriteOtherFindings() {
    size_t warnings = room_.warnings;
    size_t notes = room_.notes;
    for (const OtherFinding& other : ListOtherFindings(report_.explanation)) {
      const Finding& finding = *other.finding;
      size_t& left = finding.severity == Severity::kInfo ? notes : warnings;
      if (left == 0) {
        ++findings_left_out_;
        continue;
      }
      --left;
      const std::optional<CodeFrame>& frame = finding.site.frame;
      Within(room_.finding_lines,
             [&] { out_.Labelled(other.label, (frame ? Place(*frame) + ": " : "") + other.text); });
    }
  }

  void WritePeaks() {
    std::vector<const DeviceSummary*> devices = FullestFirst(process_);
    devices.resize(std::min(devices.size(), room_.peaks));
    if (!verdict_.text.empty()) out_.Gap();
    for (const DeviceSummary* device : devices) {
      Within(room_.headline_lines, [&] {
        WritePeak(*device, process_, out_);
        WriteNeverFreed(*device);
      });
    }
  }

  void WriteNeverFreed(const DeviceSummary& device) {
    if (!device.never_freed || device.peak_driver == 0) return;
    const Holders& holders = *device.never_freed;
    if (holders.largest.empty()) return WriteAllFreed(device, out_);
    out_.Labelled("Unfreed", absl::StrCat(FormatSize(holders.total_bytes),
                                          " was never freed, the most of it from ",
                                          DescribeSite(holders.largest.front().site), "."));
  }

  // The row has all that leaked, from any line. The failing step's share may be in no variable yet.
  std::string NameHolderOfLeaks(uint64_t leaked) const {
    const std::optional<Variable>& variable = verdict_.variable;
    if (verdict_.cause != "leak" || !variable || variable->hold != Hold::kVariable) return "";
    return variable->path + (variable->bytes < leaked - (leaked / 10) ? " and more" : "");
  }

  void WriteScreenAccount() {
    if (moment_.account == nullptr) return;
    std::vector<AccountPart> parts;
    for (const NamedPart& part : moment_.breakdown->parts) {
      const bool is_leak = part.purpose == Purpose::kLeaked;
      if (!is_leak && part.bytes() < moment_.breakdown->total_bytes / 100) continue;
      parts.push_back({Capitalised(std::string(PurposeName(part.purpose))),
                       is_leak ? NameHolderOfLeaks(part.bytes()) : "", part.categories});
    }
    Within(room_.caveat_lines, [&] {
      WriteBriefAccount(*moment_.account, moment_.title, parts, room_.account_rows, out_);
    });
    if (oom_ != nullptr) WriteCap(oom_->failure, *process_.info, out_);
  }

  void WriteWhoHeldIt() {
    if (moment_.holders == nullptr) return;
    if (const Account* account = moment_.account;
        account != nullptr && account->sample && room_.holders != 0) {
      WriteListedProcesses(*process_.info, account->device, account->sample->neighbours,
                           room_.holders, out_);
    }
    const Inside* const inside = room_.library_lines != 0 ? OpenedLine() : nullptr;
    if (inside != nullptr) {
      WriteInside(*inside);
    } else if (room_.holders != 0 && !moment_.holders->largest.empty()) {
      WriteLargest(*moment_.holders);
    }
    Within(room_.module_lines, [&] {
      if (!verdict_.variable) out_.LabelledIfAny("Names", DescribeNames(moment_.names));
    });
  }

  void WriteLargest(const Holders& holders) {
    for (size_t i = 0; i < std::min(holders.largest.size(), room_.holders); ++i) {
      const Holder& holder = holders.largest[i];
      if (i != 0 && holder.bytes < holders.total_bytes / 100) break;
      const std::string size = absl::StrFormat("%9s  ", FormatSize(holder.bytes));
      const size_t room = TextWriter::kWidth - TextWriter::kLabelWidth - size.size();
      out_.Labelled(i == 0 ? "Largest" : "",
                    size + ShortenMiddle(Printable(DescribeSite(holder.site)), room));
    }
  }

  void WriteInside(const Inside& inside) {
    Within(1, [&] {
      out_.Labelled("Inside", absl::StrCat(Place(*inside.holder.site.frame), " holds ",
                                           FormatSize(inside.holder.bytes), ", the most through:"));
    });
    Table table({Right(""), Left(""), Left("")});
    for (size_t i = 0; i < std::min(inside.lines.size(), room_.library_lines); ++i) {
      const LibraryLine& line = inside.lines[i];
      if (i != 0 && line.holder.bytes < inside.holder.bytes / 100) break;
      table.Add({FormatSize(line.holder.bytes), ShortPlaceOf(line), line.what});
    }
    table.Write(out_, TextWriter::kLabelWidth);
    std::string modules;
    for (const ModuleNode& part : inside.modules.Parts()) {
      const std::string more =
          absl::StrCat(modules, modules.empty() ? "" : ", ", part.path,
                       part.is_rest ? " itself " : " ", FormatSize(part.bytes));
      if (part.bytes < inside.holder.bytes / 50 || LinesOfParagraph(more) > room_.module_lines) {
        break;
      }
      modules = more;
    }
    out_.LabelledIfAny("Modules", modules);
  }

  void WriteExtras() {
    // A score for a job that failed says nothing new, and nor does the host's memory.
    const bool is_well = verdict_.severity == Severity::kInfo;
    Within(room_.extra_lines, [&] {
      if (is_well || verdict_.cause == "host_memory") WriteHost(report_, out_);
      WriteWatchdog(report_, out_);
      if (is_well) WriteScore(report_.explanation, out_);
    });
  }

  void WriteRecord() {
    WriteEventCount(*process_.info, process_.coverage, out_);
    const std::vector<std::string> caveats = ListCaveats(report_);
    Within(room_.caveat_lines, [&] {
      for (size_t i = 0; i < std::min(caveats.size(), room_.caveats); ++i) {
        out_.Labelled("", caveats[i], Style::kYellow);
      }
    });
    std::vector<std::string> more;
    if (caveats.size() > room_.caveats) {
      more.push_back(Counted(caveats.size() - room_.caveats, "more caveat"));
    }
    if (findings_left_out_ != 0) more.push_back(Counted(findings_left_out_, "more finding"));
    out_.Labelled("More",
                  absl::StrCat("`explain --full` has the whole report",
                               more.empty() ? "" : ", with ", absl::StrJoin(more, " and "), "."),
                  Style::kDim);
    if (room_.commands != 0) WriteNextSection(report_, out_);
  }

  const ExplainReport& report_;
  const Verdict& verdict_;
  const ProcessSummary& process_;
  const OomSummary* oom_;
  ScreenMoment moment_;
  const ScreenRoom& room_;
  TextWriter& out_;
  size_t findings_left_out_ = 0;
};

bool FitsScreen(const ExplainReport& report, const ScreenRoom& room) {
  std::ostringstream text;
  TextWriter trial(text, false);
  FirstScreen(report, room, trial).Write();
  return std::cmp_less_equal(std::ranges::count(text.view(), '\n'), kScreenLines);
}

}  // namespace

void WriteFirstScreen(const ExplainReport& report, TextWriter& out) {
  ScreenRoom room;
  std::vector<ScreenRoom> roomier;
  for (const auto& [part, amount] : kScreenCuts) {
    if (FitsScreen(report, room)) break;
    roomier.push_back(room);
    room.*part = amount;
  }
  // The last cut may have freed more than it had to, so earlier ones are taken back where they fit.
  for (size_t i = roomier.size(); i-- != 0;) {
    ScreenRoom trial = room;
    const auto [part, amount] = kScreenCuts[i];
    trial.*part = roomier[i].*part;
    if (room.*part == amount && FitsScreen(report, trial)) room = trial;
  }
  FirstScreen(report, room, out).Write();
}

}  // namespace vramshim
