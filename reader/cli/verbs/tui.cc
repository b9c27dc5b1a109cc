#include <unistd.h>

#include "reader/cli/tui/loader.h"
#include "reader/cli/verb.h"
#include "reader/output/tui/browser.h"
#include "reader/output/tui/display.h"
#include "reader/output/tui/keys.h"
#include "reader/output/tui/terminal.h"

namespace vramshim {
namespace {

absl::Status BrowseUntilQuit(tui::Browser& browser, tui::Loader& loader, const tui::Look& look,
                             std::unique_ptr<tui::Terminal> terminal) {
  tui::Display display(look);
  while (true) {
    tui::Content content = loader.content();
    if (!content.job && !content.error.empty()) return absl::UnknownError(content.error);
    browser.Take(std::move(content));
    const tui::Extent extent = terminal->extent();
    terminal->Send(display.Update(browser.Show(extent), extent));
    loader.Ask(browser.wish());

    const tui::Terminal::News news = terminal->Wait();
    if (news.is_gone) return absl::UnavailableError("The terminal was closed.");
    if (news.is_stale) display.Forget();
    for (const std::string& pressed : news.keys) {
      if (pressed == tui::key::kRedraw) display.Forget();
      if (!browser.Press(pressed)) return absl::OkStatus();
    }
  }
}

absl::Status RunTui(Invocation& call) {
  for (const std::string_view option : {"--json", "--output"}) {
    if (!call.arguments().Has(option)) continue;
    return Misuse("tui only draws on the terminal. For ", option, ", use explain.");
  }
  std::optional<Moment> moment;
  if (call.arguments().Has("--at")) {
    ABSL_ASSIGN_OR_RETURN(moment, call.At());
    if (moment->kind == Moment::Kind::kMark || moment->kind == Moment::Kind::kEvent) {
      return Misuse(
          "tui's cursor goes by time, so give --at the seconds that `history` shows for it.");
    }
  }
  if (isatty(STDIN_FILENO) == 0 || !IsCapableTerminal(STDOUT_FILENO)) {
    return absl::FailedPreconditionError(
        isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0
            ? "tui cannot draw on a terminal whose TERM is dumb. explain writes plain text."
            : "tui needs a terminal for its input and its output. With ssh add -t, and with srun "
              "add --pty. explain writes plain text.");
  }
  const tui::Look look = tui::LookOfTerminal();
  tui::Browser browser(look, call.device(), moment);
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<tui::Terminal> terminal, tui::Terminal::Borrow());
  tui::Loader loader(call.arguments(), look, tui::Terminal::Wake);
  // The terminal goes back before the loader is waited for.
  return BrowseUntilQuit(browser, loader, look, std::move(terminal));
}

}  // namespace

Verb TuiVerb() {
  return {.name = "tui",
          .summary = "Browse a recording in the terminal, and follow a live run",
          .options = ReadingOptions(
              {kAtOption.WithHelp("Start at end, peak, oom, oom:N, step:N or seconds")}),
          .run = RunTui,
          .details = "The last row shows the keys of each view, and ? shows them all.",
          .format = [](const Arguments&) { return std::string(); }};
}

}  // namespace vramshim
