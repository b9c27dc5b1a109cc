#include "reader/output/reports/explain/explain.h"

#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "reader/analysis/verdict/remedies/score.h"
#include "reader/output/json/common.h"

namespace vramshim {
namespace {

const ProcessSummary& SubjectOf(const Explanation& explanation) {
  return explanation.processes[explanation.verdict.process];
}

// A rank that was well says nothing of a job that was not.
std::span<const Advice> AdviceOf(const Explanation& explanation) {
  const ProcessSummary& subject = SubjectOf(explanation);
  if (!subject.review || (!subject.decision && explanation.verdict.severity > Severity::kInfo)) {
    return {};
  }
  return subject.review->advice;
}

std::string DescribeScore(const Score& score) {
  std::string text = absl::StrCat(*score.points, " of 100");
  if (score.ceiling) {
    return absl::StrCat(text, ", and at most ", score.ceiling->points, " as ",
                        score.ceiling->reason, ".");
  }
  std::vector<std::string> measured;
  std::vector<std::string> missing;
  for (const ScorePart& part : score.parts) {
    const std::string name = absl::StrReplaceAll(part.name, {{"_", " "}});
    if (part.measured) {
      measured.push_back(absl::StrFormat("%s %.0f%%", name, 100 * *part.measured));
    } else {
      missing.push_back(name);
    }
  }
  return absl::StrCat(text, ": ", absl::StrJoin(measured, ", "),
                      missing.empty() ? "" : ". Not measured: ", absl::StrJoin(missing, ", "), ".");
}

}  // namespace

void WriteReview(const Explanation& explanation, TextWriter& out) {
  out.Gap();
  if (const Score score = ScoreJob(explanation); score.points) {
    out.Labelled("Score", DescribeScore(score));
  }
  if (SubjectOf(explanation).decision) return;
  for (const Advice& advice : AdviceOf(explanation)) {
    if (advice.recommended) out.Labelled("Tip", advice.text);
  }
}

void AddReview(const Explanation& explanation, JsonWriter& json) {
  const ProcessSummary& subject = SubjectOf(explanation);
  json.Objects("advice", AdviceOf(explanation), [&](const Advice& advice) {
    json.Field("kind", advice.kind);
    json.Field("severity", advice.recommended && subject.decision ? "warning" : "info");
    json.Field("recommended", advice.recommended);
    AddRankAndPid(*subject.info, json);
    json.Field("device", subject.review->device);
    json.Field("bytes", advice.bytes);
    json.Field("effect", advice.effect);
    json.Field("factor", advice.factor);
    json.Field("changes_results", advice.changes_results);
    json.Field("summary", advice.text);
  });
  const Score score = ScoreJob(explanation);
  json.Key("score").Object([&] {
    json.Field("points", score.points);
    json.Field("ceiling", score.ceiling ? score.ceiling->points : 100);
    json.Field("ceiling_reason", IfAny(score.ceiling ? score.ceiling->reason : ""));
    AddRankAndPid(*explanation.processes[score.process].info, json);
    json.Objects("parts", score.parts, [&](const ScorePart& part) {
      json.Field("name", part.name);
      json.Field("weight", part.weight);
      json.Field("measured", part.measured);
      json.Field("points", part.points);
    });
  });
}

}  // namespace vramshim
