#pragma once

#include <cstdint>

#include "generator/kernels/common.hpp"
#include "warpkiln/formats.hpp"

namespace warpkiln {

ParameterSpec head_dim_parameter();

ParameterSpec v_layout_parameter();

/// The sizes of a call of attention or of its quantiser.
struct AttentionExtent {
  std::int64_t sequences;
  std::int64_t queries;  ///< Of each sequence, or of all if they are packed. Likewise `keys`.
  std::int64_t keys;
  std::int64_t heads;
  std::int64_t kv_heads;
  std::int64_t head_dim;
  bool is_packed;

  std::int64_t in_all(std::int64_t tokens) const { return is_packed ? tokens : tokens * sequences; }
  std::int64_t in_each(std::int64_t tokens) const;

  /// The least that V^T can have.
  std::int64_t key_columns(VLayout layout) const;
};

/// Tokens and V^T's columns are counted in int32, and jobs and chunks in uint32.
constexpr std::int64_t max_attention_tokens = std::int64_t{1} << 30;
constexpr std::int64_t max_attention_heads = std::int64_t{1} << 24;  ///< Of all sequences.
constexpr std::int64_t max_attention_rows = std::int64_t{1} << 34;   ///< Tokens times heads.

/// Resolved parameters, typed.
struct AttentionConfig {
  int head_dim;
  int strips;
  VLayout v_layout;

  static AttentionConfig from(const Parameters& resolved);

  unsigned threads() const { return 128U * (strips + 1); }
};

struct AttentionBucket {
  std::int64_t rows;  ///< All queries times their heads.
  std::int64_t keys;  ///< Of a sequence.
  std::int64_t causal;

  static AttentionBucket of(const AttentionExtent& extent, bool is_causal);
  static AttentionBucket from(const Parameters& recorded);
  Parameters parameters() const { return {{"rows", rows}, {"keys", keys}, {"causal", causal}}; }

  bool operator==(const AttentionBucket&) const = default;
};

struct AttentionGeometry : Geometry {
  unsigned job_strips;
  bool draws_tickets;
};

AttentionGeometry attention_geometry(const AttentionConfig& config, const AttentionExtent& extent,
                                     bool is_causal, int sms);

}  // namespace warpkiln
