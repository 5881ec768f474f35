#include "tools/workloads/routing.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace warpkiln::tools {

namespace {

std::vector<double> zipf_weights(int experts, double skew) {
  std::vector<double> weights(experts);
  for (int expert = 0; expert < experts; ++expert) weights[expert] = std::pow(expert + 1, -skew);
  return weights;
}

}  // namespace

std::vector<std::int64_t> pick_experts(int experts, std::int64_t picks, double skew,
                                       std::uint64_t seed) {
  const std::vector<double> weights = zipf_weights(experts, skew);
  std::mt19937_64 random(seed);
  std::discrete_distribution<int> pick(weights.begin(), weights.end());
  std::vector<std::int64_t> ids(picks);
  for (std::int64_t& id : ids) id = pick(random);
  return ids;
}

std::vector<std::int64_t> route_tokens(int experts, std::int64_t tokens, int top_k, double skew,
                                       std::uint64_t seed) {
  const std::vector<double> weights = zipf_weights(experts, skew);
  std::mt19937_64 random(seed);
  std::discrete_distribution<int> pick(weights.begin(), weights.end());
  std::vector<std::int64_t> ids;
  while (std::ssize(ids) < tokens * top_k) {
    const int expert = pick(random);
    const auto taken = std::ssize(ids) % top_k % experts;
    if (std::find(ids.end() - taken, ids.end(), expert) == ids.end()) ids.push_back(expert);
  }
  return ids;
}

std::vector<int> route_rows(int experts, int capacity, int rows, double skew, std::uint64_t seed) {
  std::vector<double> weights = zipf_weights(experts, skew);
  std::mt19937_64 random(seed);
  std::discrete_distribution<int> pick(weights.begin(), weights.end());
  std::vector<int> counts(experts);
  for (int left = rows; left > 0;) {
    const int expert = pick(random);
    --left;
    if (++counts[expert] == capacity && left > 0) {
      weights[expert] = 0;
      pick = {weights.begin(), weights.end()};
    }
  }
  return counts;
}

}  // namespace warpkiln::tools
