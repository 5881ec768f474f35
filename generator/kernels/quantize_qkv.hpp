#pragma once

#include <cstdint>

#include "args/qkv_args.hpp"
#include "generator/kernels/attention.hpp"

namespace warpkiln {

/// Resolved parameters, typed.
struct QkvConfig {
  int head_dim;

  static QkvConfig from(const Parameters& resolved);

  static unsigned threads() { return device::QkvTiling::threads; }
};

/// Of one head, for `tokens` as the extent counts them. Each sequence has at least one.
std::int64_t chunks_of(const AttentionExtent& extent, std::int64_t tokens);

/// Where things lie in the quantiser's workspace, in bytes. It is the same whether or not the
/// sequences are packed, and grows with every size.
struct QkvWorkspace {
  std::int64_t bounds;
  std::int64_t means;
  std::int64_t best_keys;
  std::int64_t bytes;

  static QkvWorkspace of(const AttentionExtent& extent);
};

}  // namespace warpkiln
