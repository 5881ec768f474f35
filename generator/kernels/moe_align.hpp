#pragma once

#include <cstdint>

#include "args/pair_args.hpp"
#include "generator/kernels/common.hpp"

namespace warpkiln {

/// Resolved parameters, typed.
struct AlignConfig {
  int experts;
  int top_k;
  int block_rows;
  bool has_wide_ids;
  int warps;

  static AlignConfig from(const Parameters& resolved);

  unsigned threads() const { return 32U * warps; }
};

/// Positions are int32, padding included.
constexpr std::int64_t max_align_pairs = std::int64_t{1} << 30;

struct AlignGeometry : Geometry {
  unsigned warp_pairs;
  bool counts_first;  ///< Whether it takes two launches.
};

/// `table_length` is 0 where there is nothing to pad.
AlignGeometry align_geometry(const AlignConfig& config, std::int64_t pairs,
                             std::int64_t table_length);

/// For the counts of each CTA.
std::int64_t align_workspace_bytes(std::int64_t pairs, std::int64_t experts);

/// The most that num_padded can be.
std::int64_t align_length(std::int64_t pairs, std::int64_t experts, std::int64_t block_rows);

}  // namespace warpkiln
