#include "generator/kernels/exchange.hpp"

#include <algorithm>

#include "generator/arithmetic.hpp"
#include "generator/bucket.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {
namespace {

constexpr int max_top_k = 24;
/// More would leave a thread too few registers.
constexpr int max_warps = 16;

ParameterSpec token_width() { return width_parameter("H", "values in a token", 4096); }

ParameterSpec top_k() {
  return {"TOP_K", "experts that a token picks", Domain::integers(1, max_top_k), Default::fixed(6)};
}

ParameterSpec warps(int default_warps) {
  return {"WARPS", "warps in a CTA", Domain::integers(1, max_warps), Default::fixed(default_warps)};
}

}  // namespace

KernelDeclaration declare_dispatch() {
  return {.summary = "bf16 tokens to FP8 rows of the experts that they pick, in the masked layout",
          .schema = {.owner = "dispatch",
                     .parameters = {token_width(),
                                    top_k(),
                                    {"ID_TYPE", "the type of the expert ids",
                                     Domain::one_of({"int32", "int64"}), Default::fixed("int64")},
                                    scale_format_parameter(),
                                    scale_layout_parameter(),
                                    warps(16)},
                     .constraints = {packed_needs_ue8m0()}},
          .space = {{"WARPS", {4, 8, 12, 16}}},
          .revision = 1};
}

KernelDeclaration declare_combine() {
  return {.summary = "each token's weighted sum of its rows in the masked layout",
          .schema = {.owner = "combine", .parameters = {token_width(), top_k(), warps(4)}},
          .space = {{"WARPS", {1, 2, 4, 8, 16}}},
          .revision = 1};
}

ExchangeConfig ExchangeConfig::from(const Parameters& resolved) {
  ExchangeConfig config{int_of(resolved, "H"), int_of(resolved, "TOP_K"),
                        int_of(resolved, "WARPS")};
  if (resolved.contains("ID_TYPE")) {
    config.has_wide_ids = identifier_of(resolved, "ID_TYPE") == "int64";
    config.scale_layout = scale_layout_of(resolved);
  }
  return config;
}

ExchangeBucket ExchangeBucket::of(std::int64_t tokens) { return {size_bucket(tokens)}; }

ExchangeBucket ExchangeBucket::from(const Parameters& recorded) {
  return {bucket_field(recorded, "tokens")};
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

}  // namespace warpkiln
