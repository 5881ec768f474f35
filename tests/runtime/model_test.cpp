#include "warpkiln/model.hpp"

#include <algorithm>
#include <random>

#include "runtime/deploy/model_config.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "warpkiln/warpkiln.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

namespace {

const JsonInput plain = JsonInput::parse(R"({
  "model_type": "small_moe", "hidden_size": 512, "intermediate_size": 4096, "hidden_act": "silu",
  "moe_intermediate_size": 768, "num_experts": 12, "num_experts_per_tok": 2,
  "num_attention_heads": 8, "head_dim": 128, "sliding_window": null,
  "quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}})");

Model from_text(const std::string& text, const Parallelism& parallelism = {}) {
  const Scratch scratch;
  write_bytes(scratch.path() / "config.json", text);
  return Model::from_config(scratch.path(), parallelism);
}

/// A null in the patch removes a setting.
Model patched(const std::string& patch, const Parallelism& parallelism = {}) {
  JsonInput config = plain;
  config.merge_patch(JsonInput::parse(patch));
  return from_text(config.dump(), parallelism);
}

bool mentions(const std::vector<std::string>& lines, std::string_view text) {
  return std::ranges::any_of(lines, [&](const std::string& line) { return line.contains(text); });
}

bool covers(const Model& model, const std::vector<BuiltinKernel>& wanted) {
  return std::ranges::all_of(wanted, [&](const BuiltinKernel& one) {
    const Template kernel = Template::builtin(one.name);
    return std::ranges::any_of(model.kernels, [&](const BuiltinKernel& other) {
      return other.name == one.name &&
             kernel.resolve(other.parameters) == kernel.resolve(one.parameters);
    });
  });
}

}  // namespace

TEST_CASE("a config gives one GPU's share") {
  const Model model = patched("{}", {.tp = 2, .ep = 3});
  CHECK(std::tuple(model.h, model.d, model.experts, model.top_k) == std::tuple(512, 384, 4, 2));
  CHECK(model.head_dim == 128);
  CHECK_FALSE(model.limit);
  CHECK(mentions(model.notes, "TP divides each expert's width, to 384"));
  CHECK(patched("{}").notes.empty());
}

TEST_CASE("a model's kernels are those that its layers ask for") {
  std::mt19937 random(7);
  const auto pick = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 20; ++trial) {
    const Parallelism parts{pick(4), trial % 2 == 0 ? std::optional(pick(8)) : std::nullopt};
    const auto format = static_cast<ScaleFormat>(pick(2) - 1);
    FusedMoe layer{128 * pick(60), 128 * pick(20), pick(64), pick(8), DType::int32, format};
    JsonInput patch{{"hidden_size", layer.h},
                    {"moe_intermediate_size", layer.d * parts.tp},
                    {"num_experts", layer.experts * parts.ep.value_or(1)},
                    {"num_experts_per_tok", layer.top_k}};
    if (format == ScaleFormat::ue8m0) patch["quantization_config"]["scale_fmt"] = "ue8m0";
    const Model model = patched(patch.dump(), parts);
    CHECK(covers(model, layer.parameters()));
    layer.id_type = DType::int64;
    layer.x_scale_layout = static_cast<ScaleLayout>(pick(format == ScaleFormat::fp32 ? 2 : 3) - 1);
    CHECK(covers(model, layer.parameters()));
    CHECK(covers(model, MaskedMoe{layer.h, layer.d, format}.parameters()) == parts.ep.has_value());
    CHECK(covers(model, Attention{128}.parameters()));
  }
}

TEST_CASE("settings are found under their other names and places") {
  CHECK(patched(R"({"num_experts": null, "n_routed_experts": 5})").experts == 5);
  CHECK(patched(R"({"num_local_experts": 12})").experts == 12);
  CHECK(patched(R"({"moe_intermediate_size": null})").d == 4096);
  CHECK(patched(R"({"head_dim": null})").head_dim == 64);
  CHECK(patched(R"({"text_config": {"hidden_size": 1024}})").h == 1024);
  CHECK(patched(R"({"swiglu_limit": 7.5})").limit == 7.5F);
  CHECK(patched(R"({"architectures": ["DeepseekV4ForCausalLM"]})").limit == 10.F);
  CHECK(from_text("\xef\xbb\xbf\r\n" + plain.dump() + "\r\n").d == 768);
  CHECK(patched(R"({"quantization_config": {"quant_method": "compressed-tensors", "config_groups":
      {"a": {"weights": {"type": "float", "num_bits": 8, "block_structure": [128, 128]}}}}})")
            .notes.empty());
}

TEST_CASE("what is assumed or left to the caller is said") {
  CHECK(mentions(patched(R"({"quantization_config": null})").notes, "need quantising"));
  CHECK(mentions(patched(R"({"hidden_act": null})").notes, "SiLU is assumed"));
  CHECK(mentions(patched(R"({"model_type": "llama4_text"})").notes, "before its expert"));
  CHECK(mentions(patched(R"({"sliding_window": 64})").not_covered, "sliding_window is 64"));
  CHECK_FALSE(mentions(
      patched(R"({"sliding_window": 64, "use_sliding_window": false})").not_covered, "window"));
}

TEST_CASE("a model with other attention still gets its experts") {
  const auto [patch, cause] = GENERATE(table<std::string, std::string>(
      {{R"({"kv_lora_rank": 512})", "latent (MLA)"},
       {R"({"index_topk": 512})", "sparse"},
       {R"({"head_dim": 96})", "HEAD_DIM"},
       {R"({"v_head_dim": 64})", "head_dim is 128, but v_head_dim is 64"}}));
  const Model model = patched(patch);
  CHECK_FALSE(model.head_dim);
  CHECK(mentions(model.not_covered, cause));
  CHECK(covers(model, FusedMoe{512, 768, 12, 2}.parameters()));
}

TEST_CASE("experts that cannot run are refused with the file and the cause") {
  const auto [patch, cause] = GENERATE(table<std::string, std::string>(
      {{R"({"expert_dtype": "fp4"})", R"(expert_dtype is "fp4")"},
       {R"({"quantization_config": {"quant_method": "mxfp4"}})", R"(quant_method is "mxfp4")"},
       {R"({"quantization_config": {"weight_block_size": null}})", "weight_block_size is null"},
       {R"({"quantization_config": {"fmt": "e5m2"}})", "e5m2"},
       {R"({"quantization_config": {"scale_fmt": "e4m3"}})", "scale_fmt"},
       {R"({"quantization_config": 5})", "quantization_config: "},
       {R"({"hidden_act": "gelu"})", R"(hidden_act is "gelu")"},
       {R"({"swiglu_alpha": 1.702})", "swiglu_alpha"},
       {R"({"model_type": "gpt_oss"})", "sigmoid(1.702 gate)"},
       {R"({"hidden_size": 2880})", "2880"},
       {R"({"num_experts_per_tok": 25})", "TOP_K"},
       {R"({"num_experts": null})", "does not give a number of experts"},
       {R"({"num_experts": "12"})", "must be a positive integer"},
       {R"({"num_experts": 4294967308})", "must be a positive integer"},
       {R"({"n_routed_experts": 6})", "n_routed_experts is 6, but num_experts is 12"},
       {R"({"swiglu_limit": -1})", "must be a positive number"}}));
  CHECK_ERROR(patched(patch), InvalidArgument, cause);
  CHECK_ERROR(patched(patch), InvalidArgument, "config.json: ");
}

TEST_CASE("a size that breaks the experts is refused with those that work") {
  CHECK_ERROR(patched("{}", {.tp = 4}), InvalidArgument, "192");
  CHECK_ERROR(patched("{}", {.tp = 4}), InvalidArgument, "the TP sizes that work are 1, 2, 3, 6");
  CHECK_ERROR(patched("{}", {.tp = 0}), InvalidArgument, "at TP 0");
  CHECK_ERROR(patched("{}", {.ep = 5}), InvalidArgument,
              "EP sizes that work are 1, 2, 3, 4, 6, 12");
  CHECK_ERROR(patched(R"({"moe_intermediate_size": 100})"), InvalidArgument, "no TP size works");
}

TEST_CASE("a file that is no config is refused at once") {
  CHECK_ERROR(from_text(""), InvalidArgument, "config.json: it is not JSON");
  CHECK_ERROR(from_text("{\n\"a\": 1,\n}"), InvalidArgument, "line 3");
  CHECK_ERROR(from_text(std::string(100000, '[')), InvalidArgument, "nested more than 64 deep");
  CHECK_ERROR(from_text(std::string(config_limits.bytes + 1, ' ')), InvalidArgument, "16 MiB");
  CHECK_ERROR(Model::from_config("/nonexistent.json"), InvalidArgument, "there is no file");
}
