#pragma once

#include <cstdint>
#include <string_view>

#include "args/quant_tiling.hpp"
#include "generator/schema.hpp"
#include "warpkiln/formats.hpp"

// What the kernels built on device/row_quantizer.cuh share: parameters and launch geometry.
namespace warpkiln {

struct QuantVariant {
  std::string_view name;
  std::string_view width_summary;
  int default_width;
  int persistent_warps;
  int max_warps;  ///< More would leave a thread too few registers.
};

Schema quant_schema(const QuantVariant& variant);

/// Resolved parameters, typed.
struct QuantConfig {
  int d;
  ScaleFormat scale_format;
  ScaleLayout scale_layout;
  device::QuantTiling tiling;

  static QuantConfig from(const Parameters& resolved);

  unsigned threads() const { return 32U * tiling.warps; }
};

/// The scanned counts must fit in 48 KiB of shared memory.
constexpr std::int64_t max_experts = 8192;
/// The kernels number rows and tiles in 32 bits, and step a little past the end.
constexpr std::int64_t max_groups = std::int64_t{1} << 29;

struct RowExtent {
  std::int64_t experts;  ///< 0 for a plain matrix.
  std::int64_t capacity;
  std::int64_t max_rows;
};

struct Geometry {
  unsigned grid;
  unsigned threads;
  unsigned shared_bytes;
};

/// Any grid is correct, because a CTA loops until the rows run out.
Geometry quant_geometry(const QuantConfig& config, const RowExtent& rows, int resident_ctas);

}  // namespace warpkiln
