#include "generator/kernels/grouped_gemm.hpp"

#include <algorithm>

#include "generator/arithmetic.hpp"
#include "generator/bucket.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {
namespace {

using device::GemmTiling;

constexpr std::int64_t max_padded_clusters = std::int64_t{1} << 20;

bool is_gated(const Parameters& parameters) {
  return identifier_of(parameters, "EPILOGUE") == "silu_mul_quant";
}

ParameterSpec grid_mode() {
  return grid_mode_parameter("a cluster for each expected tile, or a grid that fits the GPU");
}

/// Gathered tiles of up to 128 rows stream weights faster: see GemmShape.
Default default_block_rows() {
  return {"256; routed_few: 128", [](const Parameters& parameters) -> Value {
            // An operator of one GEMM has this parameter, but not the layout.
            const auto layout = parameters.find("ROW_LAYOUT");
            return layout != parameters.end() && layout->second == "routed_few" ? 128 : 256;
          }};
}

std::vector<Constraint> constraints() {
  return {{"EPILOGUE=silu_mul_quant needs N to be a multiple of 256",
           [](const Parameters& parameters) {
             return !is_gated(parameters) ||
                    int_of(parameters, "N") % GemmTiling::cluster_columns == 0;
           }},
          {"ROW_LAYOUT=routed_up and routed_few need EPILOGUE=silu_mul_quant; sorted and "
           "routed_down need bf16",
           [](const Parameters& parameters) {
             const Value& layout = parameters.at("ROW_LAYOUT");
             return layout == "masked" || layout == "contiguous" ||
                    is_gated(parameters) == (layout == "routed_up" || layout == "routed_few");
           }}};
}

}  // namespace

KernelDeclaration declare_grouped_gemm() {
  const std::vector<Value> block_sizes{64, 128, 192, 256};
  return {
      .summary = "block-scaled FP8 rows times their expert's weights, on Hopper",
      .schema = {.owner = "grouped_gemm",
                 .parameters =
                     {{"N", "rows of an expert's weights",
                       Domain::integers(64, std::int64_t{2} * max_width, 64), Default::fixed(4096)},
                      width_parameter("K", "values in a row", 4096),
                      {"ROW_LAYOUT",
                       "a slab for each expert, flat rows, listed pairs, or a GEMM of fused_moe",
                       Domain::one_of({"masked", "contiguous", "sorted", "routed_up", "routed_few",
                                       "routed_down"}),
                       Default::fixed("masked")},
                      {"EPILOGUE", "bf16 sums, or their activation as FP8",
                       Domain::one_of({"bf16", "silu_mul_quant"}), Default::fixed("bf16")},
                      scale_format_parameter("the activation's; scales of either format are read"),
                      scale_layout_parameter("how the scales of the input rows lie in memory"),
                      grid_mode(),
                      {"BLOCK_SIZE_M", "the most rows of a tile", Domain::one_of(block_sizes),
                       default_block_rows()}},
                 .constraints = constraints(),
                 .normalise =
                     [](Parameters& parameters) {
                       if (!is_gated(parameters))
                         parameters.at("SCALE_FORMAT") = name_of(ScaleFormat::fp32);
                     }},
      .space = {{"BLOCK_SIZE_M", block_sizes}},
      .revision = 1,
      .needs_hopper = true};
}

GemmConfig GemmConfig::from(const Parameters& resolved) {
  return {.n = int_of(resolved, "N"),
          .k = int_of(resolved, "K"),
          .block_rows = int_of(resolved, "BLOCK_SIZE_M"),
          .scale_layout = scale_layout_of(resolved),
          .grid_mode = grid_mode_of(resolved)};
}

GemmBucket GemmBucket::of(const GemmExtent& extent) {
  return {size_bucket(extent.experts),
          extent.expected_rows ? size_bucket(*extent.expected_rows) : 0};
}

GemmBucket GemmBucket::from(const Parameters& recorded) {
  return {bucket_field(recorded, "experts"), bucket_field(recorded, "expected_m")};
}

Geometry gemm_geometry(const GemmConfig& config, const GemmExtent& extent, int sms) {
  std::int64_t rows = extent.rows;
  std::int64_t most_clusters =
      std::min<unsigned>(sms / GemmTiling::cluster_ctas, GemmTiling::max_resident_clusters);
  if (config.grid_mode == GridMode::padded) {
    rows = std::min(rows, std::min(rows, extent.expected_rows.value_or(rows)) * extent.experts);
    most_clusters = max_padded_clusters;
  }
  // Each expert can end in a block that is not full.
  const std::int64_t blocks = std::min(extent.rows, rows / config.block_rows + extent.experts);
  const std::int64_t tiles = blocks * ceil_div(config.n, GemmTiling::cluster_columns);
  const std::int64_t clusters = std::max<std::int64_t>(std::min(tiles, most_clusters), 1);
  return {static_cast<unsigned>(clusters) * GemmTiling::cluster_ctas, GemmTiling::threads,
          GemmTiling::shared_bytes};
}

const Schema& masked_moe_schema() {
  static const Schema schema{
      .owner = "masked_moe",
      .parameters = {token_width_parameter(), expert_width_parameter(),
                     scale_format_parameter("of the activations between the GEMMs"),
                     scale_layout_parameter("how the tokens' scales lie in memory"), grid_mode()}};
  return schema;
}

std::vector<BuiltinKernel> layer_gemms(const Parameters& layer, std::string_view up_layout,
                                       std::string_view down_layout) {
  return {{"grouped_gemm",
           {{"N", 2 * int_of(layer, "D")},
            {"K", layer.at("H")},
            {"ROW_LAYOUT", up_layout},
            {"EPILOGUE", "silu_mul_quant"},
            {"SCALE_FORMAT", layer.at("SCALE_FORMAT")},
            {"SCALE_LAYOUT", layer.at("SCALE_LAYOUT")},
            {"GRID_MODE", layer.at("GRID_MODE")}}},
          {"grouped_gemm",
           {{"N", layer.at("H")},
            {"K", layer.at("D")},
            {"ROW_LAYOUT", down_layout},
            {"EPILOGUE", "bf16"},
            {"SCALE_FORMAT", name_of(ScaleFormat::fp32)},
            {"SCALE_LAYOUT", name_of(ScaleLayout::col_major)},
            {"GRID_MODE", layer.at("GRID_MODE")}}}};
}

}  // namespace warpkiln
