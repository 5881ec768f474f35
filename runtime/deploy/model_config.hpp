#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/json_input.hpp"
#include "warpkiln/model.hpp"

namespace warpkiln {

constexpr JsonLimits config_limits{std::size_t{16} << 20, 64};

struct ModelConfig {
  /// Of the whole model, on one GPU, without its kernels.
  Model model;
  /// Why warpkiln cannot run the experts.
  std::vector<std::string> problems;
};

/// What the text of a Hugging Face config.json says. Throws InvalidArgument if it is malformed, or
/// lacks a size.
ModelConfig decode_config(std::string_view text);

}  // namespace warpkiln
