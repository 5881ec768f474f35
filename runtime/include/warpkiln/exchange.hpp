#pragma once

#include <cstdint>
#include <string_view>

#include "warpkiln/formats.hpp"
#include "warpkiln/operator.hpp"
#include "warpkiln/tensor.hpp"

// Moving tokens into the masked layout and back, on one GPU.
namespace warpkiln {

struct ExchangeVariants;

/// Quantises each token into a row of every expert in [first_expert, first_expert + E) that it
/// picks. An expert's rows are in token order.
struct DispatchArgs {
  using Variants = ExchangeVariants;
  static constexpr std::string_view kernel_name = "dispatch";

  Tensor x{};         ///< bf16 [M, H].
  Tensor topk_ids{};  ///< [M, k]. Other ids than those of the E experts are dropped.
  std::int64_t first_expert = 0;
  Fp8Tensor recv_x{};  ///< [E, T, H], with T at least M. Only the real rows are written.
  Tensor masked_m{};   ///< int32 [E].
  Tensor places{};     ///< int32 [M, k]: expert x T + row, or -1 for a dropped slot.
  bool pdl = true;
};

struct Dispatch {
  using Handle = OperatorHandle<DispatchArgs>;

  int h = 0;
  int top_k = 0;
  DType id_type = DType::int64;  ///< Or int32.
  ScaleFormat scale_format = ScaleFormat::fp32;
  ScaleLayout scale_layout = ScaleLayout::col_major;
  Parameters tuning{};  ///< WARPS, in place of a tuned or default value.

  Parameters parameters() const {
    return with_tuning({{"H", h},
                        {"TOP_K", top_k},
                        {"ID_TYPE", name_of(id_type)},
                        {"SCALE_FORMAT", name_of(scale_format)},
                        {"SCALE_LAYOUT", name_of(scale_layout)}},
                       tuning);
  }
};

/// out[token] = the sum of topk_weights x the row of y at each slot's place, in fp32 and in the
/// order of the slots.
struct CombineArgs {
  using Variants = ExchangeVariants;
  static constexpr std::string_view kernel_name = "combine";

  Tensor y{};             ///< bf16 [E, T, H].
  Tensor topk_weights{};  ///< fp32 [M, k].
  Tensor places{};        ///< From dispatch. One outside [0, E x T) adds nothing.
  Tensor out{};           ///< bf16 [M, H].
  bool pdl = true;
};

struct Combine {
  using Handle = OperatorHandle<CombineArgs>;

  int h = 0;
  int top_k = 0;
  Parameters tuning{};

  Parameters parameters() const { return with_tuning({{"H", h}, {"TOP_K", top_k}}, tuning); }
};

}  // namespace warpkiln
