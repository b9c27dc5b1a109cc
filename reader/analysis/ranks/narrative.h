// A comparison in sentences, for every view of it. Each is empty where there is nothing to say.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/ranks/comparison.h"

namespace vramshim {

// "rank 2", "ranks 0-1, 3" or "pids 7, 9". A long list is cut short, and counted.
std::string NameRows(const RankComparison& comparison, const std::vector<size_t>& rows);
// "ncclAllReduce #812", with a star if the call never returned.
std::string NameLastCollective(const Digest& digest);

std::string_view NameOf(RankFate fate);
std::string_view NameOf(Certainty certainty);
std::string_view NameOf(Intrusion intrusion);  // The kind of its finding.

// Who failed first and how, or that nobody did.
std::string DescribeOutcome(const RankComparison& comparison, const Attempt& attempt);
std::string DescribeMissing(const Attempt& attempt);
// What became of the others.
std::string DescribeAftermath(const RankComparison& comparison, const Attempt& attempt);
// How the order is known, and how well.
std::string DescribeOrder(const RankComparison& comparison, const Attempt& attempt);
// Which ranks had not reached the collective that the others were in.
std::string DescribeStragglers(const RankComparison& comparison, const Attempt& attempt);
// Which attempt is in focus, how the last one went, and how to reach the others.
std::string DescribeAttempts(const RankComparison& comparison);
std::string DescribeOutlier(const RankComparison& comparison, const Outlier& outlier);
std::string DescribeGrowth(const CollectiveGrowth& growth);

// Guests of one kind from one line, on however many GPUs.
struct Intruders {
  Intrusion kind = Intrusion::kContext;
  Site site;
  std::vector<size_t> rows;
  std::vector<size_t> owners;  // The rows whose GPUs those are.
  int device = 0;              // As the first of `rows` numbers it.
  size_t gpus = 0;
  std::optional<uint64_t> most_bytes;  // What they take of one GPU together.
  std::string text;
  std::string advice;
};
std::vector<Intruders> FindIntruders(const RankComparison& comparison, const Attempt& attempt);

}  // namespace vramshim
