#include "generator/kernels/common.hpp"

#include "args/gemm_args.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {

ParameterSpec width_parameter(std::string name, std::string summary, int default_width) {
  return {std::move(name), std::move(summary),
          Domain::integers(device::group_size, max_width, device::group_size),
          Default::fixed(default_width)};
}

ParameterSpec token_width_parameter(int default_width) {
  return width_parameter("H", "values in a token", default_width);
}

ParameterSpec expert_width_parameter(int default_width) {
  return width_parameter("D", "an expert's width", default_width);
}

ParameterSpec experts_parameter(int default_experts) {
  return {"E", "experts", Domain::integers(1, device::GemmTiling::max_experts),
          Default::fixed(default_experts)};
}

ParameterSpec top_k_parameter(int default_top_k) {
  return {"TOP_K", "experts that a token picks", Domain::integers(1, max_top_k),
          Default::fixed(default_top_k)};
}

ParameterSpec id_type_parameter() {
  return {"ID_TYPE", "the type of the expert ids", Domain::one_of({"int32", "int64"}),
          Default::fixed("int64")};
}

bool has_wide_ids_in(const Parameters& resolved) { return resolved.at("ID_TYPE") == "int64"; }

ParameterSpec input_parameter() {
  return {"INPUT", "the tokens' type", Domain::one_of({"bf16", "fp8"}), Default::fixed("bf16")};
}

ParameterSpec scale_format_parameter(std::string summary) {
  return {"SCALE_FORMAT", std::move(summary), Domain::identifiers(scale_format_names),
          Default::fixed(name_of(ScaleFormat::fp32))};
}

ParameterSpec scale_layout_parameter(std::string summary) {
  return {"SCALE_LAYOUT", std::move(summary), Domain::identifiers(scale_layout_names),
          Default::fixed(name_of(ScaleLayout::col_major))};
}

ParameterSpec grid_mode_parameter(std::string summary) {
  return {"GRID_MODE", std::move(summary), Domain::identifiers(grid_mode_names),
          Default::fixed(name_of(GridMode::persistent))};
}

Constraint packed_needs_ue8m0() {
  return {"SCALE_LAYOUT=packed needs SCALE_FORMAT=ue8m0", [](const Parameters& parameters) {
            return scale_layout_of(parameters) != ScaleLayout::packed ||
                   scale_format_of(parameters) == ScaleFormat::ue8m0;
          }};
}

}  // namespace warpkiln
