#pragma once

#include <cstdint>
#include <vector>

namespace warpkiln::tools {

/// Deals `rows` rows to experts at random, expert e with weight (e + 1)^-skew, and none past
/// `capacity`. The rows must fit.
std::vector<int> route_rows(int experts, int capacity, int rows, double skew, std::uint64_t seed);

/// Independent picks with those weights.
std::vector<std::int64_t> pick_experts(int experts, std::int64_t picks, double skew,
                                       std::uint64_t seed);

/// `top_k` such picks for each token, which differ as far as the experts allow.
std::vector<std::int64_t> route_tokens(int experts, std::int64_t tokens, int top_k, double skew,
                                       std::uint64_t seed);

}  // namespace warpkiln::tools
