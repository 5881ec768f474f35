#include "tools/workloads/routed_ids.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "generator/arithmetic.hpp"
#include "generator/kernels/common.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/routing.hpp"

namespace warpkiln::tools {

std::pair<std::vector<int>, RealRows> flatten(const PairLists& lists) {
  std::vector<int> pairs;
  RealRows real;
  for (const std::vector<int>& list : lists) {
    real.push_back({0, pairs.size(), list.size()});
    pairs.insert(pairs.end(), list.begin(), list.end());
  }
  return {pairs, real};
}

Routing Routing::of(const Parameters& inputs, int global_experts, int experts, int ranks) {
  const int top_k = int_of(inputs, "TOP_K");
  Routing routing{route_tokens(global_experts, int_of(inputs, "ROWS"), top_k, skew_of(inputs), 0),
                  top_k, experts};
  for (int id = 0; ranks > 1 && id < global_experts; ++id)
    routing.expert_map.push_back(id % ranks == 0 ? id / ranks : -1);
  return routing.rotated(0);
}

int Routing::expert_of(std::size_t pair) const {
  if (ids[pair] < 0 || ids[pair] >= global_experts()) return -1;
  const int expert = expert_map.empty() ? static_cast<int>(ids[pair]) : expert_map[ids[pair]];
  return expert >= 0 && expert < experts ? expert : -1;
}

PairLists Routing::lists() const {
  PairLists lists(experts);
  for (int pair = 0; pair < pairs(); ++pair) {
    if (const int expert = expert_of(pair); expert >= 0) lists[expert].push_back(pair);
  }
  return lists;
}

std::int64_t Routing::active_experts() const {
  const PairLists all = lists();
  return std::count_if(all.begin(), all.end(), [](const auto& list) { return !list.empty(); });
}

Routing Routing::rotated(int turn) const {
  std::vector<int> seats;  // The global ids that are kept.
  for (int id = 0; id < global_experts(); ++id) {
    if (expert_map.empty() || expert_map[id] >= 0) seats.push_back(id);
  }
  std::shuffle(seats.begin(), seats.end(), std::mt19937_64(0));
  Routing moved = *this;
  std::size_t seat = turn * active_experts();
  for (const std::vector<int>& list : lists()) {
    for (const int pair : list) moved.ids[pair] = seats[seat % seats.size()];
    if (!list.empty()) ++seat;
  }
  return moved;
}

SortedTables SortedTables::of(const Routing& routing, int block_size) {
  SortedTables tables{{}, {}, 0, block_size};
  std::vector<int>& sorted = tables.sorted_token_ids;
  int expert = 0;
  for (const std::vector<int>& list : routing.lists()) {
    sorted.insert(sorted.end(), list.begin(), list.end());
    sorted.resize(round_up(std::ssize(sorted), block_size), static_cast<int>(routing.pairs()));
    tables.expert_ids.resize(sorted.size() / block_size, expert++);
  }
  tables.num_padded = static_cast<int>(sorted.size());
  return tables;
}

RowBuffer upload_ids(const std::vector<std::int64_t>& ids, int top_k, const Parameters& parameters,
                     int padding) {
  if (has_wide_ids_in(parameters)) return upload(DType::int64, ids, top_k, padding);
  return upload(DType::int32, std::vector<int>(ids.begin(), ids.end()), top_k, padding);
}

RoutingTensors::RoutingTensors(const Routing& routing, const Parameters& parameters, int padding)
    : ids(upload_ids(routing.ids, routing.top_k, parameters, padding)),
      map(upload_vector(routing.expert_map)) {}

std::optional<Tensor> RoutingTensors::expert_map() const {
  return map.width() == 0 ? std::nullopt : std::optional(vector_in(map));
}

std::vector<float> routing_weights(const Routing& routing, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> weight(0.05F, 1);
  std::vector<float> weights(routing.pairs());
  for (std::size_t pair = 0; pair < weights.size(); ++pair)
    weights[pair] = routing.expert_of(pair) < 0 ? NAN : weight(random);
  return weights;
}

}  // namespace warpkiln::tools
