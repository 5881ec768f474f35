#include "generator/kernels/pair_gemv.hpp"

#include <algorithm>

#include "generator/declaration.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {
namespace {

constexpr int max_warps = 16;

bool is_up(const Parameters& parameters) { return parameters.at("STAGE") == "up"; }

Default default_warps() {
  return {"8; down: more, if that keeps a token's CTAs resident together",
          [](const Parameters& parameters) -> Value {
            const int h = int_of(parameters, "H");
            if (is_up(parameters)) return std::min(h / device::group_size, 8);
            constexpr int resident_warps = 128 * max_warps;
            const int groups =
                int_of(parameters, "TOP_K") * int_of(parameters, "D") / device::group_size;
            const int fitting = std::clamp(resident_warps / (h / device::gemv_rows), 8, max_warps);
            return std::min(groups, fitting);
          }};
}

}  // namespace

KernelDeclaration declare_pair_gemv() {
  return {.summary = "a stage of fused_moe for a few tokens, which needs no sort",
          .schema = {.owner = "pair_gemv",
                     .parameters = {{"STAGE", "GEMM 1 with the activation, or GEMM 2 with the sum",
                                     Domain::one_of({"up", "down"}), Default::fixed("up")},
                                    token_width_parameter(),
                                    expert_width_parameter(),
                                    top_k_parameter(),
                                    id_type_parameter(),
                                    scale_format_parameter("of what it quantises"),
                                    input_parameter(),
                                    scale_layout_parameter("of FP8 tokens"),
                                    {"WARPS", "warps in a CTA", Domain::integers(1, max_warps),
                                     default_warps()}},
                     .normalise =
                         [](Parameters& parameters) {
                           if (!is_up(parameters)) parameters.at("INPUT") = "bf16";
                           if (parameters.at("INPUT") == "bf16") {
                             parameters.at("SCALE_LAYOUT") = name_of(ScaleLayout::col_major);
                           } else {
                             parameters.at("SCALE_FORMAT") = name_of(ScaleFormat::fp32);
                           }
                         }},
          .space = {},
          .revision = 1,
          .needs_hopper = true};
}

GemvConfig GemvConfig::from(const Parameters& resolved) {
  return {warpkiln::is_up(resolved), int_of(resolved, "H"), int_of(resolved, "D"),
          int_of(resolved, "TOP_K"), int_of(resolved, "WARPS")};
}

Geometry gemv_geometry(const GemvConfig& config, std::int64_t tokens) {
  const std::int64_t rows = tokens * (config.is_up ? config.top_k * 2 * config.d : config.h);
  return {static_cast<unsigned>(rows / device::gemv_rows), 32U * config.warps, 0};
}

}  // namespace warpkiln
