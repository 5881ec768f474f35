#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "tools/workloads/routed_ids.hpp"
#include "tools/workloads/routing.hpp"

namespace warpkiln::testing {

inline tools::Routing plain_routing(int tokens, int top_k, int experts, double skew = 0) {
  return {tools::route_tokens(experts, tokens, top_k, skew, 1), top_k, experts};
}

/// Skewed or not, with repeats within a token and ids out of range, and perhaps a shuffled map from
/// `global_experts` that drops some.
inline tools::Routing random_routing(std::mt19937_64& random, int tokens, int top_k, int experts,
                                     int global_experts) {
  tools::Routing routing{{}, top_k, experts};
  if (random() % 2 == 0) {
    routing.expert_map.resize(global_experts);
    std::ranges::iota(routing.expert_map, -1);
    std::shuffle(routing.expert_map.begin(), routing.expert_map.end(), random);
  }
  const int bound = routing.global_experts();
  routing.ids = tools::pick_experts(bound, std::int64_t{tokens} * top_k,
                                    0.75 * static_cast<double>(random() % 3), random());
  const std::array<std::int64_t, 4> invalid{-1, bound, INT32_MIN, INT32_MAX};
  for (std::int64_t& id : routing.ids) {
    if (random() % 16 == 0) id = invalid.at(random() % invalid.size());
  }
  return routing;
}

template <typename Value>
Value one_of(std::mt19937_64& random, std::initializer_list<Value> values) {
  return *(values.begin() + random() % values.size());
}

}  // namespace warpkiln::testing
