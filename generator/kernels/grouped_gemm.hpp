#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "args/gemm_args.hpp"
#include "generator/kernels/common.hpp"
#include "warpkiln/formats.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {

/// Resolved parameters, typed.
struct GemmConfig {
  int n;
  int k;
  int block_rows;
  ScaleLayout scale_layout;
  GridMode grid_mode;

  static GemmConfig from(const Parameters& resolved);

  static unsigned threads() { return device::GemmTiling::threads; }
};

struct GemmExtent {
  std::int64_t experts;
  std::int64_t rows;  ///< Of all experts, real or not.
  /// Of one expert, where that is known.
  std::optional<std::int64_t> expected_rows;
};

/// The calls that share a tuning record.
struct GemmBucket {
  std::int64_t experts;
  std::int64_t expected_rows;  ///< 0 without a hint.

  static GemmBucket of(const GemmExtent& extent);
  static GemmBucket from(const Parameters& recorded);
  Parameters parameters() const { return {{"experts", experts}, {"expected_m", expected_rows}}; }

  bool operator==(const GemmBucket&) const = default;
};

/// The kernel numbers rows and tiles in 32 bits, with each expert padded to whole tiles.
constexpr std::int64_t max_gemm_rows = std::int64_t{1} << 30;
constexpr std::int64_t max_gemm_outputs = std::int64_t{1} << 40;

/// Any grid is correct, because a cluster loops until the tiles run out.
Geometry gemm_geometry(const GemmConfig& config, const GemmExtent& extent, int sms);

/// What the masked layer is compiled for: H, D, the scales and the grid mode.
const Schema& masked_moe_schema();

/// A layer's two GEMMs, from any parameters that include its resolved ones.
std::vector<BuiltinKernel> layer_gemms(const Parameters& layer,
                                       std::string_view up_layout = "masked",
                                       std::string_view down_layout = "masked");

}  // namespace warpkiln
