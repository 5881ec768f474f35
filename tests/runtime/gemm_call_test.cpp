#include "runtime/operators/gemm_call.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/fake_tensors.hpp"
#include "tests/support/refusals.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

namespace {

constexpr Occupancy h100{.sms = 132, .ctas_per_sm = 1};

GemmConfig config_of(const Parameters& parameters) {
  return GemmConfig::from(Template::builtin("grouped_gemm").resolve(parameters));
}

MaskedGemmArgs masked(std::int64_t experts = 4, std::int64_t capacity = 6) {
  return {fake_rows(1, {experts, capacity, 256}), fake_weights(3, experts, 512, 256),
          Tensor::contiguous(address(5), DType::int32, {experts}),
          Tensor::contiguous(address(6), DType::bf16, {experts, capacity, 512})};
}

std::optional<GemmLaunch> plan(const MaskedGemmArgs& args, GridMode mode = GridMode::persistent) {
  return plan_launch(config_of(MaskedGemm{.n = 512, .k = 256, .grid_mode = mode}.parameters()),
                     h100, args);
}

const MaskedMoe& layer_shape() {
  static const MaskedMoe shape{.h = 256, .d = 384};
  return shape;
}

MaskedMoeArgs layer() {
  const auto bytes = static_cast<std::int64_t>(layer_shape().workspace_bytes(4, 6));
  return {fake_rows(1, {4, 6, 256}),
          fake_weights(3, 4, 768, 256),
          fake_weights(7, 4, 256, 384),
          masked().masked_m,
          Tensor::contiguous(address(6), DType::bf16, {4, 6, 256}),
          Tensor::contiguous(address(9), DType::uint8, {bytes})};
}

auto plan(const MaskedMoeArgs& args) {
  const auto gemms = layer_shape().parameters();
  return plan_layer(config_of(gemms[0].parameters), config_of(gemms[1].parameters), h100, args);
}

}  // namespace

TEST_CASE("a GEMM's bad argument is refused by name") {
  using Args = MaskedGemmArgs;
  const auto refuses =
      refusals("masked_gemm", masked(), [](const Args& args) { return plan(args); });
  refuses("a has shape [24, 256], but must have 3 dimensions",
          [](Args& a) { a.a.values.shape = {24, 256}; });
  refuses("a has shape [4, 6, 128], but must be [E, T, K] = [4, 6, 256]",
          [](Args& a) { a.a.values.shape[2] = 128; });
  refuses("a is bf16, but must be fp8", [](Args& a) { a.a.values.dtype = DType::bf16; });
  refuses("a is misaligned", [](Args& a) { a.a.values.data = address(1, 8); });
  refuses("a has strides that are too large",
          [](Args& a) { a.a.values.strides[0] = std::int64_t{1} << 40; });
  refuses("a.scales has strides [12, 2, 1]", [](Args& a) { a.a.scales.strides = {12, 2, 1}; });
  refuses("w is in host memory", [](Args& a) { a.w.values.memory = Memory::host; });
  refuses("w has shape [3, 512, 256], but must be [E, N, K]",
          [](Args& a) { a.w.values.shape[0] = 3; });
  refuses("w has strides [131072, 1, 512] for shape [4, 512, 256], but its last dimension",
          [](Args& a) { a.w.values.strides = {131072, 1, 512}; });
  refuses("w has strides [131328, 256, 1], but its experts must lie a multiple of 32 rows apart",
          [](Args& a) { a.w.values.strides[0] += 256; });
  refuses("w.scales has shape [4, 512, 2], but must be one for each 128 x 128 block",
          [](Args& a) { a.w.scales.shape[1] = 512; });
  refuses("masked_m is int64", [](Args& a) { a.masked_m.dtype = DType::int64; });
  refuses("out is a null pointer", [](Args& a) { a.out.data = nullptr; });
  refuses("out overlaps w.scales", [](Args& a) { a.out.data = address(4); });
  refuses("expected_m is -1", [](Args& a) { a.hints.expected_m = -1; });
  refuses("max_sms is 0", [](Args& a) { a.hints.max_sms = 0; });
  CHECK_ERROR(plan(masked(4097, 1)), InvalidArgument, "at most 4096 experts");
  CHECK_ERROR(plan(masked(4096, 1 << 19)), InvalidArgument, "at most 2^30 rows");
}

TEST_CASE("the layer's bad argument is refused by name") {
  using Args = MaskedMoeArgs;
  const auto refuses = refusals("masked_moe", layer(), [](const Args& args) { return plan(args); });
  CHECK(plan(layer()).has_value());
  refuses("workspace has shape [9599], but must hold at least 9600 bytes",
          [](Args& a) { --a.workspace.shape[0]; });
  refuses("workspace is misaligned", [](Args& a) { a.workspace.data = address(9, 4); });
  refuses("workspace overlaps out", [](Args& a) { a.workspace.data = address(6); });
  refuses("out overlaps recv_x", [](Args& a) { a.out.data = address(1); });
  refuses("w13 has shape [4, 384, 256], but must be [E, 2 D, H]",
          [](Args& a) { a.w13.values.shape[1] = 384; });
  refuses("w2.scales is bf16", [](Args& a) { a.w2.scales.dtype = DType::bf16; });
  refuses("limit is -1", [](Args& a) { a.limit = -1; });
  const MaskedMoe sharded{.h = 2048, .d = 192};
  CHECK_ERROR(sharded.parameters(), InvalidArgument,
              "masked_moe: D is 192, but must be a multiple");
}

TEST_CASE("flat rows need an alignment in range") {
  ContiguousGemmArgs args{fake_rows(1, {9, 256}), masked().w, masked().masked_m, 0,
                          Tensor::contiguous(address(6), DType::bf16, {9, 512})};
  const GemmConfig config = config_of(ContiguousGemm{512, 256}.parameters());
  CHECK_ERROR(plan_launch(config, h100, args), InvalidArgument, "contiguous_gemm: alignment is 0");
  args.alignment = 128;
  CHECK(plan_launch(config, h100, args)->args.rows.alignment == 128);
}

TEST_CASE("a GEMM without rows launches nothing") {
  CHECK_FALSE(plan(masked(0, 6)).has_value());
  CHECK_FALSE(plan(masked(4, 0)).has_value());
}

TEST_CASE("a GEMM's grid follows its mode and hints") {
  MaskedGemmArgs args = masked(64, 4096);
  CHECK(plan(args)->config.grid.x == 132);
  CHECK(plan(masked(1, 1))->config.grid.x == 4);
  CHECK(plan(args, GridMode::padded)->config.grid.x == (64 * 16 + 64) * 4);
  args.hints = {.expected_m = 1, .max_sms = 101};
  CHECK(plan(args)->config.grid.x == 100);
  CHECK(plan(args, GridMode::padded)->config.grid.x == 64 * 4);
  args.hints = {.expected_m = INT64_MAX, .max_sms = 1};
  CHECK(plan(args)->config.grid.x == 2);
}

TEST_CASE("a scale format that changes nothing makes no second kernel") {
  const Template gemm = Template::builtin("grouped_gemm");
  CHECK(gemm.resolve({{"SCALE_FORMAT", "ue8m0"}}) == gemm.resolve({}));
  CHECK(gemm.resolve({{"SCALE_FORMAT", "ue8m0"}, {"EPILOGUE", "silu_mul_quant"}})
            .at("SCALE_FORMAT") == "ue8m0");
}
