#pragma once

#include <cstdint>

#include "args/exchange_args.hpp"
#include "generator/bucket.hpp"
#include "generator/kernels/common.hpp"
#include "warpkiln/formats.hpp"

// dispatch and combine, which move tokens into the masked layout and out of it, and pair_sum,
// which is the routed layer's combine.
namespace warpkiln {

/// The resolved parameters of any of them, typed.
struct ExchangeConfig {
  int h;
  int top_k;
  int warps;
  bool has_wide_ids = false;
  ScaleLayout scale_layout = ScaleLayout::col_major;

  static ExchangeConfig from(const Parameters& resolved);

  unsigned threads() const { return 32U * warps; }
};

/// dispatch keeps a tally for each in shared memory.
constexpr std::int64_t max_exchange_experts = 4096;
/// combine numbers its threads in 32 bits.
constexpr std::int64_t max_exchange_values = std::int64_t{1} << 34;

Geometry dispatch_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent,
                           int resident_ctas);

Geometry combine_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent);

Geometry pair_sum_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent);

}  // namespace warpkiln
