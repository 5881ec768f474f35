#include "generator/kernels/quantize_qkv.hpp"

#include <algorithm>

#include "generator/arithmetic.hpp"
#include "generator/declaration.hpp"

namespace warpkiln {
namespace {

std::int64_t chunk_tokens(const AttentionExtent& extent) {
  return device::QkvTiling::chunk_values / extent.head_dim;
}

std::int64_t most_chunks(const AttentionExtent& extent, std::int64_t tokens) {
  return extent.in_all(tokens) / chunk_tokens(extent) + extent.sequences;
}

}  // namespace

KernelDeclaration declare_quantize_qkv() {
  return {.summary = "Q, K and V from bf16 to the FP8 inputs of attention",
          .schema = {.owner = "quantize_qkv",
                     .parameters = {head_dim_parameter(),
                                    {"CTAS_PER_SM",
                                     "the CTAs that share an SM's registers; 4 would spill",
                                     Domain::integers(2, 3), Default::fixed(3)}}},
          .space = {{"CTAS_PER_SM", {2, 3}}},
          .revision = 1};
}

QkvConfig QkvConfig::from(const Parameters& resolved) { return {int_of(resolved, "HEAD_DIM")}; }

std::int64_t chunks_of(const AttentionExtent& extent, std::int64_t tokens) {
  if (extent.is_packed) return most_chunks(extent, tokens);
  return std::max<std::int64_t>(ceil_div(tokens, chunk_tokens(extent)), 1) * extent.sequences;
}

QkvWorkspace QkvWorkspace::of(const AttentionExtent& extent) {
  const std::int64_t ctas = most_chunks(extent, extent.queries) * extent.heads +
                            2 * most_chunks(extent, extent.keys) * extent.kv_heads;
  const std::int64_t bounds = ctas * extent.head_dim * std::int64_t{sizeof(device::ChannelSurvey)};
  const std::int64_t heads = extent.sequences * (extent.heads + 2 * extent.kv_heads);
  const std::int64_t means = bounds + heads * std::int64_t{sizeof(device::HeadBounds)};
  const std::int64_t best_keys = means + heads * extent.head_dim * std::int64_t{sizeof(float)};
  return {bounds, means, best_keys,
          best_keys + extent.sequences * extent.kv_heads * std::int64_t{sizeof(std::uint64_t)}};
}

}  // namespace warpkiln
