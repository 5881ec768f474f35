#include "generator/kernels/attention.hpp"

#include <algorithm>
#include <cmath>

#include "args/attention_args.hpp"
#include "generator/arithmetic.hpp"
#include "generator/bucket.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {
namespace {

using device::AttentionTiling;

/// As many as the registers allow.
int most_block_rows(const Parameters& parameters) {
  return int_of(parameters, "HEAD_DIM") > 128 ? 128 : 192;
}

std::int64_t jobs_of_sequence(const AttentionExtent& extent, std::int64_t queries, int strips) {
  const std::int64_t head_strips = ceil_div(queries, AttentionTiling::strip_rows);
  return ceil_div(head_strips * (extent.heads / extent.kv_heads), strips) * extent.kv_heads;
}

std::int64_t most_jobs(const AttentionExtent& extent, int strips) {
  if (!extent.is_packed) return jobs_of_sequence(extent, extent.queries, strips) * extent.sequences;
  // Each sequence but one may add a strip to each head, and a job to each KV head.
  const std::int64_t others = extent.sequences - 1;
  return jobs_of_sequence(extent, extent.queries + others * AttentionTiling::strip_rows, strips) +
         others * extent.kv_heads;
}

/// In the time that one strip alone takes for a tile of keys. The figures are from an H100.
double estimated_time(const AttentionExtent& extent, bool is_causal, int sms, int strips) {
  constexpr double start_and_end = 1.2;
  const double slowdown = 0.7 + 0.3 * strips;
  const auto tiles_of = [](std::int64_t keys) {
    return static_cast<double>(ceil_div(keys, AttentionTiling::tile_keys));
  };
  const std::int64_t queries = extent.in_each(extent.queries);
  const std::int64_t keys = extent.in_each(extent.keys);
  const double longest = tiles_of(keys) + start_and_end;
  const double shortest =
      is_causal ? tiles_of(std::max<std::int64_t>(keys - queries, 0) + 1) + start_and_end : longest;
  const double rounds =
      static_cast<double>(jobs_of_sequence(extent, queries, strips) * extent.sequences) / sms;
  // A last round that is not full has the shortest jobs.
  const double shared_out =
      rounds * (longest + shortest) / 2 + (std::ceil(rounds) - rounds) * shortest;
  return slowdown * std::max(longest, shared_out);
}

/// Dealing the jobs saves a launch, but takes jobs of one length, or all of them in order of
/// length. In that order, many heads with more keys than L2 holds would each be read many times.
bool can_deal(const AttentionExtent& extent, bool is_causal) {
  constexpr std::int64_t few_heads = 16;
  constexpr std::int64_t cached_bytes = 16 << 20;
  const std::int64_t heads = extent.sequences * extent.kv_heads;
  return !extent.is_packed && (!is_causal || heads <= few_heads ||
                               heads * extent.keys * 2 * extent.head_dim <= cached_bytes);
}

}  // namespace

ParameterSpec head_dim_parameter() {
  return {"HEAD_DIM", "values in a head", Domain::one_of({64, 128, 256}), Default::fixed(128)};
}

ParameterSpec v_layout_parameter() {
  return {"V_LAYOUT", "the order of the keys in V^T", Domain::identifiers(v_layout_names),
          Default::fixed(name_of(VLayout::permuted))};
}

KernelDeclaration declare_attention() {
  return {.summary = "softmax(Q K^T) V from FP8 to bf16, for prefill",
          .schema = {.owner = "attention",
                     .parameters = {head_dim_parameter(),
                                    v_layout_parameter(),
                                    {"BLOCK_SIZE_M",
                                     "the most queries that a CTA takes at once",
                                     Domain::one_of({128, 192}),
                                     {"192, or 128 where HEAD_DIM is 256", most_block_rows}}},
                     .constraints = {{"HEAD_DIM=256 needs BLOCK_SIZE_M=128",
                                      [](const Parameters& parameters) {
                                        return int_of(parameters, "BLOCK_SIZE_M") <=
                                               most_block_rows(parameters);
                                      }}}},
          .space = {{"BLOCK_SIZE_M", {128, 192}}},
          .revision = 1,
          .needs_hopper = true};
}

std::int64_t AttentionExtent::in_each(std::int64_t tokens) const {
  return is_packed && sequences > 0 ? ceil_div(tokens, sequences) : tokens;
}

std::int64_t AttentionExtent::key_columns(VLayout layout) const {
  if (is_packed) return device::first_key_column(keys, sequences);
  return layout == VLayout::plain ? keys : round_up(keys, AttentionTiling::key_run);
}

AttentionConfig AttentionConfig::from(const Parameters& resolved) {
  return {int_of(resolved, "HEAD_DIM"),
          int_of(resolved, "BLOCK_SIZE_M") / int{AttentionTiling::strip_rows},
          v_layout_of(resolved)};
}

AttentionBucket AttentionBucket::of(const AttentionExtent& extent, bool is_causal) {
  return {size_bucket(extent.in_all(extent.queries) * extent.heads),
          size_bucket(extent.in_each(extent.keys)), is_causal ? 1 : 0};
}

AttentionBucket AttentionBucket::from(const Parameters& recorded) {
  return {bucket_field(recorded, "rows"), bucket_field(recorded, "keys"),
          bucket_field(recorded, "causal")};
}

AttentionGeometry attention_geometry(const AttentionConfig& config, const AttentionExtent& extent,
                                     bool is_causal, int sms) {
  int best = config.strips;
  for (int strips = best - 1; strips > 0; --strips) {
    if (estimated_time(extent, is_causal, sms, strips) <
        estimated_time(extent, is_causal, sms, best))
      best = strips;
  }
  const std::int64_t jobs = most_jobs(extent, best);
  return {{static_cast<unsigned>(std::min<std::int64_t>(jobs, sms)), config.threads(),
           AttentionTiling::shared_bytes},
          static_cast<unsigned>(best),
          jobs > sms && !can_deal(extent, is_causal)};
}

}  // namespace warpkiln
