#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "generator/schema.hpp"

// The axes of check, bench and tune that several workloads share.
namespace warpkiln::tools {

constexpr int max_input_rows = 1 << 22;

ParameterSpec rows_input(const std::string& summary);

/// even or zipf.
ParameterSpec routing_input();

ParameterSpec experts_input(std::int64_t most);

ParameterSpec capacity_input();

ParameterSpec limit_input();

/// For an expert_map.
ParameterSpec ranks_input();

/// Skewed routing, and the ends of the TokenBucket of ROWS.
std::vector<Parameters> token_lookalikes(const Parameters& inputs);

/// Even and skewed routing.
std::vector<Parameters> routing_lookalikes(const Parameters& inputs);

/// The GemmBucket of ROWS x TOP_K pairs on E experts, of `ranks` times as many.
Parameters routed_bucket(const Parameters& inputs, int ranks);

/// ROWS must be at most E x T, unless ROUTING is plain.
Constraint rows_must_fit();

/// The exponent of ROUTING.
double skew_of(const Parameters& inputs);

/// masked_m for ROWS, ROUTING, E and T.
std::vector<int> counts_of(const Parameters& inputs, std::uint64_t seed);

std::optional<float> limit_of(const Parameters& inputs);

Axis all_of(const std::string& name, std::span<const std::string_view> identifiers);

/// Those of `parameters` that the schema has.
Parameters part_of(const Parameters& parameters, const Schema& schema);

}  // namespace warpkiln::tools
