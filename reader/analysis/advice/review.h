// What could be done better in one process, and how well it used its GPU. Plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vramshim {

struct Advice {
  std::string_view kind;  // "gradient_accumulation"
  std::string action;     // An imperative, with the setting to use and no full stop.
  // The estimate, and what it is of: "saves_allocated", "saves_reserved", "adds_allocated" or
  // "adds_host".
  uint64_t bytes = 0;
  std::string_view effect = "saves_allocated";
  std::optional<uint64_t> factor;  // By which to divide or multiply, or a number of segments.
  std::string caveat;              // What it does to the job's results, in sentences, if anything.
  bool changes_results = false;    // By more than rounding and other random draws.
  std::string text;                // The action with its estimate and its caveat, in sentences.
  bool recommended = false;        // Otherwise it would work, but this run has no need of it.
};

struct ScorePart {
  std::string_view name;
  int weight = 0;
  std::optional<double> measured;  // A share from 0 to 1, as is `points`.
  std::optional<double> points;
};

struct Review {
  std::optional<int> device;   // The one that failed, or else the fullest.
  std::vector<Advice> advice;  // What keeps the results first, and then the cheapest first.
  std::vector<ScorePart> parts;
  uint64_t yet_to_come = 0;  // Gradients and state that a failed first step had still to make.
};

}  // namespace vramshim
