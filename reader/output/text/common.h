// The parts that the text of many verbs shares.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "reader/analysis/moments/holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/analysis/program/label.h"
#include "reader/output/text/writer.h"

namespace vramshim {

std::string DescribeFrame(const CodeFrame& frame);  // "torch/optim/adam.py:88 in step"
std::string DescribeSite(const Site& site);
std::string DescribeLabel(const Label& label);  // "head.weight [10, 64] float32"
// "GPU 2 (NVIDIA H100, 79.10 GiB)"
std::string DescribeDevice(const ProcessInfo& info, int index);
// "Job 481516, rank 2 (pid 77) on gpu017"
std::string DescribeProcess(const ProcessInfo& info);
std::string FormatDate(int64_t unix_ns);  // In the reader's time zone.

// The frame under `label`, then its line of source and the library's frame beneath it.
void WriteSite(std::string_view label, const Site& site, const ProcessInfo& info, TextWriter& out);
// Innermost first, with each run of the framework's own frames folded after its first.
// Returns whether it left frames out, which its last line then says.
bool WriteStack(StackId stack, Sites& sites, size_t indent, TextWriter& out);
void WriteHolders(const Holders& holders, const ProcessInfo& info, TextWriter& out);

// The "Record" lines that end every report: the first, and all of them.
void WriteEventCount(const ProcessInfo& info, const Coverage& coverage, TextWriter& out);
void WriteCoverage(const ProcessInfo& info, const Coverage& coverage, TextWriter& out);
// A heading for each device, followed by what `write(i)` has for state.devices[i], and then
// the coverage.
void WriteState(const ProcessInfo& info, const StateAtMoment& state, TextWriter& out,
                absl::FunctionRef<void(size_t)> write);

}  // namespace vramshim
