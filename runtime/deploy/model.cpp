// From a model's config to one GPU's share of it, and the kernels for that.

#include "warpkiln/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <set>

#include "generator/kernels/fused_moe.hpp"

#include "runtime/deploy/model_config.hpp"
#include "warpkiln/attention.hpp"
#include "warpkiln/exchange.hpp"
#include "warpkiln/fused_moe.hpp"
#include "warpkiln/gemm.hpp"
#include "warpkiln/quant.hpp"

namespace warpkiln {
namespace {

/// What is wrong with a layer's parameter, if anything.
std::optional<std::string> fault_in(const char* parameter, int value) {
  try {
    fused_moe_schema().check(parameter, value);
    return std::nullopt;
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

/// One of the `parts` equal shares of a parameter, where `kind` is TP or EP.
int share_of(const char* parameter, int whole, const char* kind, int parts,
             std::vector<std::string>& problems) {
  const auto works = [&](int count) {
    return count > 0 && whole % count == 0 && !fault_in(parameter, whole / count);
  };
  if (works(parts)) return whole / parts;
  constexpr int most_parts = 4096;
  std::vector<std::string> sizes;
  for (int count = 1; count <= std::min(whole, most_parts); ++count) {
    if (whole % count == 0 && works(count)) sizes.push_back(std::to_string(count));
  }
  const std::string cause =
      parts > 0 && whole % parts == 0
          ? fault_in(parameter, whole / parts).value_or("")
          : fmt::format("{} = {} does not divide into {} parts", parameter, whole, parts);
  problems.push_back(fmt::format(
      "at {} {}, {}; {}", kind, parts, cause,
      sizes.empty() ? fmt::format("no {} size works", kind)
                    : fmt::format("the {} sizes that work are {}", kind, fmt::join(sizes, ", "))));
  return whole;
}

Model share_of(ModelConfig config, const Parallelism& parallelism) {
  Model& model = config.model;
  std::vector<std::string>& problems = config.problems;
  for (const auto& fault : {fault_in("H", model.h), fault_in("TOP_K", model.top_k)}) {
    if (fault) problems.push_back(*fault);
  }
  model.d = share_of("D", model.d, "TP", parallelism.tp, problems);
  model.experts = share_of("E", model.experts, "EP", parallelism.ep.value_or(1), problems);
  if (!problems.empty()) {
    throw InvalidArgument(
        fmt::format("warpkiln cannot run these experts:\n  {}", fmt::join(problems, "\n  ")));
  }
  if (parallelism.tp > 1 && parallelism.ep) {
    model.notes.push_back(fmt::format(
        "TP divides each expert's width, to {}; leave it out if the server keeps experts whole",
        model.d));
  }
  return model;
}

/// Each way in which a server may hand over its tokens and ids.
class KernelLister {
 public:
  explicit KernelLister(Model& model) : model_(model) {
    if (model.scale_format == ScaleFormat::ue8m0) layouts_.push_back(ScaleLayout::packed);
  }

  void add_routed_layer() {
    for (const DType ids : id_types) {
      FusedMoe layer{model_.h, model_.d, model_.experts, model_.top_k, ids, model_.scale_format};
      add(layer.parameters());
      for (const ScaleLayout layout : layouts_) {
        layer.x_scale_layout = layout;
        add(layer.parameters());
        add_shape(
            Quantize{.d = model_.h, .scale_format = model_.scale_format, .scale_layout = layout});
      }
    }
    model_.covered.push_back(fmt::format(
        "fused_moe H={} D={} E={} TOP_K={} SCALE_FORMAT={}, from bf16 or from quantize's FP8",
        model_.h, model_.d, model_.experts, model_.top_k, name_of(model_.scale_format)));
  }

  void add_masked_layer() {
    for (const ScaleLayout layout : layouts_) {
      add(MaskedMoe{model_.h, model_.d, model_.scale_format, layout}.parameters());
      for (const DType ids : id_types) {
        add_shape(Dispatch{model_.h, model_.top_k, ids, model_.scale_format, layout});
      }
    }
    add_shape(Combine{model_.h, model_.top_k});
    model_.covered.push_back(
        fmt::format("masked_moe H={} D={} SCALE_FORMAT={}, with dispatch and combine", model_.h,
                    model_.d, name_of(model_.scale_format)));
  }

  void add_attention(int head_dim) {
    add(Attention{head_dim}.parameters());
    model_.covered.push_back(
        fmt::format("attention and attention_varlen HEAD_DIM={}, for prefill", head_dim));
  }

 private:
  static constexpr std::array id_types{DType::int64, DType::int32};

  void add(const std::vector<BuiltinKernel>& kernels) {
    for (const BuiltinKernel& kernel : kernels) {
      const Parameters resolved = Template::builtin(kernel.name).resolve(kernel.parameters);
      if (listed_.insert(kernel.name + to_string(resolved)).second)
        model_.kernels.push_back(kernel);
    }
  }

  template <typename Shape>
  void add_shape(const Shape& shape) {
    add({{Shape::Handle::kernel_template().name(), shape.parameters()}});
  }

  Model& model_;
  std::vector<ScaleLayout> layouts_{ScaleLayout::col_major, ScaleLayout::row_major};
  std::set<std::string> listed_;
};

}  // namespace

Model Model::from_config(const std::filesystem::path& config, const Parallelism& parallelism) {
  std::error_code unknown;  // Reading will say why.
  Model model = decode_file(
      std::filesystem::is_directory(config, unknown) ? config / "config.json" : config,
      config_limits,
      [&](std::string_view text) { return share_of(decode_config(text), parallelism); });

  KernelLister lister(model);
  lister.add_routed_layer();
  if (parallelism.ep) {
    lister.add_masked_layer();
  } else {
    model.not_covered.emplace_back("masked_moe, dispatch and combine, which an EP size adds");
  }
  if (model.head_dim) lister.add_attention(*model.head_dim);
  model.not_covered.insert(
      model.not_covered.end(),
      {"a layer that you build from the separate operators: record a manifest for that",
       "routers, dense layers, shared experts and decoding attention, which are not warpkiln's"});
  return model;
}

}  // namespace warpkiln
