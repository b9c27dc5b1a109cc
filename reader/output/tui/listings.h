// Turns the answers of the analyses into what the browser lists.
#pragma once

#include <string>

#include "reader/input/catalog.h"
#include "reader/output/reports/explain/explain.h"
#include "reader/output/tui/content.h"

namespace vramshim::tui {

// It stays the same when a live recording is opened again.
std::string KeyOf(const ProcessInfo& process);

JobContent ListJob(const ExplainReport& report, const Catalog& catalog);

// `state` has one device at most.
Listing ListSegments(const StateAtMoment& state, Sites& sites, const Look& look);
Listing ListSites(const ProcessInfo& process, const StateAtMoment& state, Grouping grouping,
                  Sites& sites, const Look& look);

}  // namespace vramshim::tui
