// Reads the line of source that a frame names, if the file is at hand.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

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

// Not masked, so it is for finding names in, and not for quoting.
struct SourceText {
  std::shared_ptr<const void> owner;
  std::span<const std::string_view> lines;
};
// Nothing unless the file has the frame's line, and has not changed since the run.
std::optional<SourceText> ReadSourceFile(const CodeFrame& frame, const ProcessInfo& process);

// From now on, ReadSourceLine finds nothing.
void DisableSourceLines();

}  // namespace vramshim
