// Reads the line of source that a frame names, if the file is at hand.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "reader/analysis/program/sites.h"
#include "reader/input/source.h"

namespace vramshim {

struct SourceLine {
  std::string text;                // Without its indentation, and with secrets masked.
  bool changed_since_run = false;  // So this may not be the line that ran.
};

// Only Python files are read: a recording from someone else may name any path.
std::optional<SourceLine> ReadSourceLine(const CodeFrame& frame, const ProcessInfo& process);
// The name of the class that the line is part of. Nothing if the file has changed since the run.
std::optional<std::string> ReadEnclosingClass(const CodeFrame& frame, const ProcessInfo& process);

// Whether any of the user's files on the stack has one of the words. Nothing if one cannot be read.
std::optional<bool> MentionsAnywhere(Sites& sites, StackId stack, const ProcessInfo& process,
                                     std::initializer_list<std::string_view> words);

// From now on, ReadSourceLine finds nothing.
void DisableSourceLines();

}  // namespace vramshim
