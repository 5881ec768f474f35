#include "runtime/deploy/model_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "generator/declaration.hpp"
#include "generator/identifier.hpp"

namespace warpkiln {
namespace {

/// The names that one setting has in different families of models.
using Names = std::vector<std::string>;

struct Setting {
  std::string name;
  JsonInput value;

  std::string text() const { return fmt::format("{} is {}", name, excerpt(value)); }

  int size() const {
    if (!value.is_number_unsigned() || value < 1 || value > std::numeric_limits<int>::max()) {
      throw InvalidArgument(text() + ", but must be a positive integer");
    }
    return value;
  }
};

/// The settings of the language model, which a multimodal config keeps under text_config.
class Settings {
 public:
  explicit Settings(const JsonInput& root)
      : root_(root), text_(root.contains("text_config") ? root["text_config"] : root) {}

  /// Null counts as absent. Synonyms must agree.
  std::optional<Setting> find(const Names& names) const {
    std::optional<Setting> found;
    for (const std::string& name : names) {
      const JsonInput& holder = text_.contains(name) ? text_ : root_;
      if (!holder.contains(name) || holder[name].is_null()) continue;
      Setting setting{name, holder[name]};
      if (found && found->value != setting.value) {
        throw InvalidArgument(fmt::format("{}, but {}", found->text(), setting.text()));
      }
      found = std::move(setting);
    }
    return found;
  }

  int size(const Names& names, std::string_view meaning) const {
    if (const auto found = find(names)) return found->size();
    throw InvalidArgument(fmt::format("it does not give {} ({})", meaning, alternatives(names)));
  }

  bool is(const std::string& name, const JsonInput& value) const {
    const auto found = find({name});
    return found && found->value == value;
  }

  /// By either name, as a repackaged model may keep only one.
  bool is_family(const std::string& model_type, const std::string& architecture) const {
    return is("model_type", model_type) || is("architectures", JsonInput::array({architecture}));
  }

 private:
  const JsonInput& root_;
  const JsonInput& text_;
};

void read_sizes(const Settings& settings, Model& model) {
  model.experts =
      settings.size({"n_routed_experts", "num_experts", "num_local_experts", "moe_num_experts"},
                    "a number of experts");
  model.top_k = settings.size({"num_experts_per_tok", "experts_per_token", "num_experts_per_token",
                               "top_k_experts", "moe_topk", "moe_k"},
                              "the experts that a token picks");
  model.h = settings.size({"hidden_size"}, "the model's width");
  const auto width = settings.find({"moe_intermediate_size", "expert_ffn_hidden_size"});
  model.d = width ? width->size() : settings.size({"intermediate_size"}, "an expert's width");
}

void read_activation(const Settings& settings, ModelConfig& config) {
  Model& model = config.model;
  const auto refuse = [&](const std::string& cause) {
    config.problems.push_back(cause + ", but warpkiln's activation is silu(gate) x up");
  };
  const auto function = settings.find({"hidden_act", "hidden_activation", "mlp_hidden_act"});
  if (settings.is_family("gpt_oss", "GptOssForCausalLM")) {
    refuse("gpt-oss computes gate x sigmoid(1.702 gate) x (up + 1), with biases");
  } else if (const auto alpha = settings.find({"swiglu_alpha"})) {
    refuse(alpha->text());
  } else if (!function) {
    model.notes.emplace_back("the config names no activation (hidden_act); SiLU is assumed");
  } else if (function->value != "silu" && function->value != "swish") {
    refuse(function->text());
  }

  if (const auto limit = settings.find({"swiglu_limit"})) {
    if (!limit->value.is_number() || limit->value <= 0 ||
        limit->value > std::numeric_limits<float>::max()) {
      throw InvalidArgument(limit->text() + ", but must be a positive number");
    }
    model.limit = limit->value.get<float>();
  } else if (settings.is_family("deepseek_v4", "DeepseekV4ForCausalLM")) {
    model.limit = 10;  // Its FP8 repackagings leave that out.
  }
  if (model.limit) model.notes.push_back(fmt::format("call the layer with limit={}", *model.limit));

  if (settings.is("model_type", "llama4_text") ||
      settings.is("moe_apply_router_weight_on_input", true)) {
    model.notes.emplace_back(
        "this model weights a token before its expert, not after: scale x, and pass weights of 1");
  }
}

/// What keeps quantised weights from being FP8 in blocks of 128 x 128, if anything.
std::optional<Setting> unfit_setting(const JsonInput& quantization) {
  const JsonInput blocks{128, 128};
  const auto first_unlike = [](const JsonInput& section, const JsonInput& wanted) {
    for (const auto& [name, value] : wanted.items()) {
      const JsonInput found = section.value(name, JsonInput());
      if (found != value) return std::optional(Setting{name, found});
    }
    return std::optional<Setting>();
  };
  if (quantization.value("quant_method", "") == "compressed-tensors") {
    for (const JsonInput& group : quantization.at("config_groups")) {
      const JsonInput wanted{{"type", "float"}, {"num_bits", 8}, {"block_structure", blocks}};
      if (auto unfit = first_unlike(group.at("weights"), wanted)) return unfit;
    }
    return std::nullopt;
  }
  JsonInput wanted{{"quant_method", "fp8"}, {"weight_block_size", blocks}};
  if (quantization.contains("fmt")) wanted["fmt"] = "e4m3";
  return first_unlike(quantization, wanted);
}

void read_weights(const Settings& settings, ModelConfig& config) {
  const auto refuse = [&](const Setting& cause) {
    config.problems.push_back(cause.text() +
                              ", but warpkiln needs FP8 (e4m3) experts in blocks of 128 x 128");
  };
  // Stock DeepSeek-V4 has FP4 experts, although its quantization_config says fp8.
  if (const auto type = settings.find({"expert_dtype"}); type && type->value != "fp8") {
    refuse(*type);
  }
  const auto quantization = settings.find({"quantization_config"});
  if (!quantization) {
    config.model.notes.emplace_back(
        "the weights are not FP8: the experts need quantising to e4m3 in blocks of 128 x 128");
    return;
  }
  reading(quantization->name, [&] {
    if (const auto unfit = unfit_setting(quantization->value)) refuse(*unfit);
    const Setting format{"scale_fmt", quantization->value.value("scale_fmt", JsonInput())};
    if (format.value == "ue8m0") {
      config.model.scale_format = ScaleFormat::ue8m0;
    } else if (!format.value.is_null() && format.value != "float") {
      config.problems.push_back(format.text() + ", but warpkiln's scales are float or ue8m0");
    }
  });
}

/// Throws InvalidArgument with the reason why warpkiln cannot run the model's attention.
int head_dim_of(const Settings& settings, int h) {
  for (const auto& [name, kind] : {std::pair{"kv_lora_rank", "latent (MLA)"},
                                   {"index_topk", "sparse"},
                                   {"index_topk_blocks", "sparse"},
                                   {"attn_logit_softcapping", "soft-capped"}}) {
    if (const auto found = settings.find({name})) {
      throw InvalidArgument(fmt::format("{}, so it is {}", found->text(), kind));
    }
  }
  const auto given = settings.find({"head_dim", "v_head_dim"});
  const int head_dim =
      given ? given->size() : h / settings.size({"num_attention_heads"}, "the heads");
  find_kernel("attention").schema.check("HEAD_DIM", head_dim);
  return head_dim;
}

void read_attention(const Settings& settings, Model& model) {
  try {
    model.head_dim = head_dim_of(settings, model.h);
  } catch (const InvalidArgument& error) {
    model.not_covered.push_back(fmt::format("this model's attention: {}", error.what()));
    return;
  }
  for (const char* name : {"sliding_window", "attention_chunk_size"}) {
    const auto window = settings.find({name});
    if (window && !settings.is("use_sliding_window", false)) {
      model.not_covered.push_back(
          fmt::format("attention in a window that is shorter than the keys ({})", window->text()));
    }
  }
}

}  // namespace

ModelConfig decode_config(std::string_view text) {
  const JsonInput root = parse_object(text, config_limits);
  const Settings settings(root);
  ModelConfig config;
  const auto type = settings.find({"model_type"});
  config.model.name = type && type->value.is_string() ? type->value.get<std::string>() : "model";
  // It is printed.
  std::erase_if(config.model.name, [](char c) { return !continues_identifier(c) && c != '-'; });
  read_sizes(settings, config.model);
  read_weights(settings, config);
  read_activation(settings, config);
  read_attention(settings, config.model);
  return config;
}

}  // namespace warpkiln
