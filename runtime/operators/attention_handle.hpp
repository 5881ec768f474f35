#pragma once

#include <optional>

#include "runtime/operators/attention_call.hpp"
#include "runtime/operators/qkv_call.hpp"

namespace warpkiln {

struct AttentionLaunches {
  QkvLaunch quantize;
  AttentionLaunch attend;
};

/// Checks a call from bf16 and lays out its launches, without the GPU. Nothing if there is nothing
/// to write.
std::optional<AttentionLaunches> plan_attention(const AttentionConfig& config,
                                                const Occupancy& occupancy,
                                                const AttentionArgs& args);

}  // namespace warpkiln
