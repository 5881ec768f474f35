#include "runtime/tuning/ranking.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/tuning/quantile.hpp"

namespace warpkiln {
namespace {

struct Bar {
  double score;  ///< Both relative to the default.
  double worst_case;
};

constexpr Bar to_win{0.97, 1.02};
/// Wider, because short timings are noisy.
constexpr Bar to_be_finalist{0.985, 1.05};
constexpr std::size_t most_finalists = 4;
constexpr double near_tie = 1.01;

/// Those that clear the bar, fastest first.
std::vector<std::size_t> clearing(std::span<const Timings> entries, const Bar& bar) {
  std::vector<std::size_t> indices;
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (entries[i].score() <= bar.score * entries[0].score() &&
        entries[i].worst_ratio(entries[0]) <= bar.worst_case) {
      indices.push_back(i);
    }
  }
  std::ranges::stable_sort(indices, [&](std::size_t left, std::size_t right) {
    return entries[left].score() < entries[right].score();
  });
  return indices;
}

}  // namespace

double Timings::score(double quantile) const {
  double logarithms = 0;
  for (std::size_t i = 0; i < asked; ++i) {
    logarithms += std::log(warpkiln::quantile(cases[i], quantile));
  }
  return std::exp(logarithms / static_cast<double>(asked));
}

double Timings::worst_ratio(const Timings& base) const {
  double worst = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    worst = std::max(worst, median(cases[i]) / median(base.cases[i]));
  }
  return worst;
}

std::vector<std::size_t> pick_finalists(std::span<const Timings> entries) {
  std::vector<std::size_t> finalists = clearing(entries, to_be_finalist);
  finalists.resize(std::min(finalists.size(), most_finalists));
  std::ranges::sort(finalists);
  return finalists;
}

std::size_t pick_winner(std::span<const Timings> entries) {
  std::vector<std::size_t> winners = clearing(entries, to_win);
  // A gain that the spread of the samples could explain is not clear.
  std::erase_if(winners,
                [&](std::size_t i) { return entries[i].score(0.75) >= entries[0].score(0.25); });
  if (winners.empty()) return 0;
  const double best = entries[winners.front()].score();
  std::erase_if(winners, [&](std::size_t i) { return entries[i].score() > near_tie * best; });
  return *std::ranges::min_element(winners);
}

}  // namespace warpkiln
