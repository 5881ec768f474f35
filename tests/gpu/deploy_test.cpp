#include "tests/gpu/gpu.hpp"
#include "tests/support/scratch.hpp"
#include "warpkiln/warpkiln.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

TEST_CASE("a strict runtime loads a warmed model and then finds its layers in memory",
          "[no launch]") {
  const Scratch scratch;
  const auto config = scratch.path() / "config.json";
  write_bytes(config, R"({"hidden_size": 256, "intermediate_size": 256, "num_experts": 8,
                          "num_experts_per_tok": 2, "hidden_act": "silu", "head_dim": 64})");
  const Runtime runtime = gpu_runtime({.cache_dir = scratch.path() / "empty",
                                       .read_only_cache_dirs = {scratch.path() / "shipped"},
                                       .strict = true,
                                       .record_manifest = scratch.path() / "run.json"},
                                      "sm_90a");
  const FusedMoe layer{.h = 256, .d = 128, .experts = 8, .top_k = 2};
  CHECK_ERROR(runtime.get(layer), CacheMiss, "&&\n  warpkiln warm moe_align ");
  CHECK_ERROR(runtime.load_model(config, {.tp = 2}), CacheMiss,
              "warpkiln warm --model " + config.string() + " --tp 2 --arch sm_90a");

  Runtime({.cache_dir = scratch.path() / "shipped"})
      .warm(Model::from_config(config, {.tp = 2}).kernels, "sm_90a");
  const auto misses = runtime.counters().misses;
  const Model model = runtime.load_model(config, {.tp = 2});
  runtime.get(layer);
  runtime.get(Attention{.head_dim = 64});
  CHECK(runtime.counters().disk_hits == model.kernels.size());
  CHECK(runtime.counters().memory_hits == layer.parameters().size() + 2);
  CHECK(runtime.counters().misses == misses);
  CHECK(runtime.load_manifest(scratch.path() / "run.json") == model.kernels.size());
}
