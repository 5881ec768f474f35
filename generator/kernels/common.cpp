#include "generator/kernels/common.hpp"

#include "args/quant_args.hpp"
#include "generator/format_names.hpp"

namespace warpkiln {

ParameterSpec width_parameter(std::string name, std::string summary, int default_width) {
  return {std::move(name), std::move(summary),
          Domain::integers(device::group_size, max_width, device::group_size),
          Default::fixed(default_width)};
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
