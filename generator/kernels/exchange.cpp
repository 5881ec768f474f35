#include "generator/kernels/exchange.hpp"

#include <algorithm>

#include "args/gemm_args.hpp"
#include "generator/arithmetic.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {
namespace {

/// More would leave a thread too few registers.
constexpr int max_warps = 16;

ParameterSpec warps(int default_warps) {
  return {"WARPS", "warps in a CTA", Domain::integers(1, max_warps), Default::fixed(default_warps)};
}

}  // namespace

KernelDeclaration declare_dispatch() {
  return {.summary = "bf16 tokens to FP8 rows of the experts that they pick, in the masked layout",
          .schema = {.owner = "dispatch",
                     .parameters = {token_width_parameter(), top_k_parameter(), id_type_parameter(),
                                    scale_format_parameter(), scale_layout_parameter(), warps(16)},
                     .constraints = {packed_needs_ue8m0()}},
          .space = {{"WARPS", {4, 8, 12, 16}}},
          .revision = 1};
}

KernelDeclaration declare_combine() {
  return {.summary = "each token's weighted sum of its rows in the masked layout",
          .schema = {.owner = "combine",
                     .parameters = {token_width_parameter(), top_k_parameter(), warps(4)}},
          .space = {{"WARPS", {1, 2, 4, 8, 16}}},
          .revision = 1};
}

KernelDeclaration declare_pair_sum() {
  return {.summary = "the last stage of fused_moe: each token's weighted sum of its pairs' rows",
          .schema = {.owner = "pair_sum",
                     .parameters = {token_width_parameter(), top_k_parameter(), warps(4)}},
          .space = {},
          .revision = 1,
          .needs_hopper = true};
}

ExchangeConfig ExchangeConfig::from(const Parameters& resolved) {
  ExchangeConfig config{int_of(resolved, "H"), int_of(resolved, "TOP_K"),
                        int_of(resolved, "WARPS")};
  if (resolved.contains("ID_TYPE")) {
    config.has_wide_ids = has_wide_ids_in(resolved);
    config.scale_layout = scale_layout_of(resolved);
  }
  return config;
}

Geometry dispatch_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent,
                           int resident_ctas) {
  const std::int64_t tokens = std::max(extent.tokens, 1U);
  return {.grid = static_cast<unsigned>(ceil_div(tokens, ceil_div(tokens, resident_ctas))),
          .threads = config.threads(),
          .shared_bytes = extent.experts * unsigned{sizeof(device::ExpertTally)}};
}

Geometry combine_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent) {
  const std::int64_t pieces = std::int64_t{extent.tokens} * config.h / device::combine_piece;
  return {static_cast<unsigned>(ceil_div(pieces, config.threads())), config.threads(), 0};
}

Geometry pair_sum_geometry(const ExchangeConfig& config, const device::ExchangeExtent& extent) {
  const std::int64_t column_blocks = ceil_div(config.h, device::GemmTiling::cluster_columns);
  return {static_cast<unsigned>(ceil_div(extent.tokens, config.warps) * column_blocks),
          config.threads(), 0};
}

}  // namespace warpkiln
