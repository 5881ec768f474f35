#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "warpkiln/formats.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {

/// How a model's experts are cut up. The two are independent.
struct Parallelism {
  int tp = 1;  ///< The GPUs that share each expert's width.
  /// The groups that the experts are divided into. Setting it adds the masked layer.
  std::optional<int> ep{};
};

/// What one GPU runs of a mixture-of-experts model.
struct Model {
  /// Reads a Hugging Face config.json, or the one in a folder. Needs no GPU. Throws InvalidArgument
  /// with every reason why warpkiln cannot run the experts.
  static Model from_config(const std::filesystem::path& config,
                           const Parallelism& parallelism = {});

  std::string name{};
  int h = 0;
  int d = 0;  ///< This GPU's share, as is `experts`.
  int experts = 0;
  int top_k = 0;
  ScaleFormat scale_format = ScaleFormat::fp32;
  std::optional<float> limit{};
  std::optional<int> head_dim{};  ///< Nothing if warpkiln cannot run its attention.

  /// All that its layers can ask for, at any number of tokens.
  std::vector<BuiltinKernel> kernels{};

  // For people.
  std::vector<std::string> covered{};
  std::vector<std::string> not_covered{};
  std::vector<std::string> notes{};
};

}  // namespace warpkiln
