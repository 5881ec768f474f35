#pragma once

#include <cstdint>

#include "args/exchange_args.hpp"
#include "generator/kernels/common.hpp"
#include "warpkiln/formats.hpp"

// dispatch and combine, which move tokens into the masked layout and out of it.
namespace warpkiln {

/// The resolved parameters of either, typed.
struct ExchangeConfig {
  int h;
  int top_k;
  int warps;
  bool has_wide_ids = false;
  ScaleLayout scale_layout = ScaleLayout::col_major;

  static ExchangeConfig from(const Parameters& resolved);

  unsigned threads() const { return 32U * warps; }
};

/// The calls that share a tuning record.
struct ExchangeBucket {
  std::int64_t tokens;

  static ExchangeBucket of(std::int64_t tokens);
  static ExchangeBucket from(const Parameters& recorded);
  Parameters parameters() const { return {{"tokens", tokens}}; }

  bool operator==(const ExchangeBucket&) const = default;
};

/// dispatch keeps a tally for each in shared memory.
constexpr std::int64_t max_exchange_experts = 4096;
/// combine numbers its threads in 32 bits.
constexpr std::int64_t max_exchange_values = std::int64_t{1} << 34;

Geometry dispatch_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent,
                           int resident_ctas);

Geometry combine_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent);

}  // namespace warpkiln
