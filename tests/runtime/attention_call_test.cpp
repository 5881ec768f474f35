#include <fmt/format.h>

#include <numeric>
#include <random>
#include <utility>

#include "generator/arithmetic.hpp"
#include "runtime/operators/attention_handle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/fake_tensors.hpp"
#include "tests/support/refusals.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using testing::fake;
using testing::refusals;

namespace {

constexpr Occupancy h100{.sms = 132, .ctas_per_sm = 1};
constexpr AttentionConfig config{128, 3, VLayout::permuted};

Tensor bytes(std::uintptr_t region, std::size_t size) {
  return fake(region, DType::uint8, {static_cast<std::int64_t>(size)});
}

AttentionArgs bf16_args(std::int64_t batch = 2, std::int64_t queries = 100, std::int64_t keys = 200,
                        std::int64_t heads = 8, std::int64_t kv_heads = 2) {
  return {.q = fake(1, DType::bf16, {batch, queries, heads, 128}),
          .k = fake(2, DType::bf16, {batch, keys, kv_heads, 128}),
          .v = fake(3, DType::bf16, {batch, keys, kv_heads, 128}),
          .out = fake(4, DType::bf16, {batch, queries, heads, 128}),
          .lse = fake(5, DType::fp32, {batch, heads, queries}),
          .workspace = bytes(6, Attention{128}.workspace_bytes(
                                    {batch, batch * queries, batch * keys, heads, kv_heads}))};
}

AttentionFp8Args fp8_args() {
  const AttentionArgs args = bf16_args();
  return {
      .qkv = {{fake(7, DType::fp8, args.q.shape), fake(8, DType::fp32, {2, 2})},
              {fake(9, DType::fp8, args.k.shape), fake(10, DType::fp32, {2, 2})},
              {fake(11, DType::fp8, {2, 2, 128, v_columns(200)}), fake(12, DType::fp32, {2, 2})},
              VLayout::permuted,
              fake(13, DType::fp32, {2, 8, 100}),
              Sinks{fake(14, DType::int32, {2, 2}), fake(15, DType::fp32, {2, 8, 100}),
                    fake(16, DType::bf16, {2, 2, 128})}},
      .out = args.out,
      .workspace = bytes(6, AttentionFp8::workspace_bytes())};
}

QuantizeQkvArgs quantizer_args() {
  const AttentionArgs args = bf16_args();
  return {args.q, args.k,         args.v,
          {},     fp8_args().qkv, bytes(6, QuantizeQkv{128}.workspace_bytes({2, 200, 400, 8, 2}))};
}

auto plan(const AttentionArgs& args) { return plan_attention(config, h100, args); }
auto plan(const AttentionFp8Args& args) { return plan_launch(config, h100, args); }
auto plan(const QuantizeQkvArgs& args) { return plan_launch(QkvConfig{128}, h100, args); }

}  // namespace

TEST_CASE("attention refuses bad tensors by name") {
  const auto refuses =
      refusals("attention", bf16_args(), [](const auto& args) { return plan(args); });
  CHECK(plan(bf16_args()).has_value());
  refuses("k has shape [2, 200, 3, 128], but its heads must divide the 8 of q",
          [](auto& args) { args.k.shape[2] = 3; });
  refuses("q has shape [2, 100, 8, 96], but must be [B, T, H, d]",
          [](auto& args) { args.q.shape[3] = 96; });
  refuses("v has shape [2, 199, 2, 128]", [](auto& args) { args.v.shape[1] = 199; });
  refuses("q is fp16", [](auto& args) { args.q.dtype = DType::fp16; });
  refuses("k is in host memory", [](auto& args) { args.k.memory = Memory::host; });
  refuses(
      "v has strides [51200, 256, 128, 2] for shape [2, 200, 2, 128], but its last dimension must "
      "be contiguous",
      [](auto& args) { args.v.strides[3] = 2; });
  refuses(
      "q has strides [102404, 1024, 128, 1] for shape [2, 100, 8, 128], but its rows must be "
      "aligned to 16 bytes",
      [](auto& args) { args.q.strides[0] += 4; });
  refuses(
      "k has strides [-128, 256, 128, 1] for shape [2, 200, 2, 128], but they must not be negative",
      [](auto& args) { args.k.strides[0] = -128; });
  refuses("out has strides", [](auto& args) { args.out.strides[0] = 128; });
  refuses("lse has shape", [](auto& args) { args.lse->shape = {2, 100, 8}; });
  refuses("lse overlaps q", [](auto& args) { args.lse->data = args.q.data; });
  refuses("workspace overlaps out", [](auto& args) { args.workspace.data = args.out.data; });
  const std::int64_t needed = bf16_args().workspace.shape[0];
  refuses(
      fmt::format("workspace has shape [{}], but must hold at least {} bytes", needed - 1, needed),
      [](auto& args) { --args.workspace.shape[0]; });
  refuses("softmax_scale is -1", [](auto& args) { args.options.softmax_scale = -1; });
  refuses("max_sms is 0", [](auto& args) { args.options.max_sms = 0; });
  refuses("q has shape [2, 100, 8, 128], but packed sequences must be [tokens, heads, d]",
          [](auto& args) { args.packed.emplace(); });
  refuses("k has too many tokens", [](auto& args) { args.k.shape[1] = std::int64_t{1} << 62; });
  CHECK_ERROR(Attention{96}.workspace_bytes({}), InvalidArgument, "head_dim is 96");
}

TEST_CASE("attention from FP8 refuses a V or scales that do not fit") {
  const auto refuses =
      refusals("attention_fp8", fp8_args(), [](const auto& args) { return plan(args); });
  CHECK(plan(fp8_args()).has_value());
  refuses("v_layout is plain, but the handle is for permuted",
          [](auto& args) { args.qkv.v_layout = VLayout::plain; });
  refuses("v has shape [2, 2, 128, 200], but V^T needs at least 208 columns",
          [](auto& args) { args.qkv.v.values.shape[3] = 200; });
  refuses(
      "v has strides [53248, 26624, 200, 1] for shape [2, 2, 128, 208], but its rows must be "
      "aligned to 16 bytes",
      [](auto& args) { args.qkv.v.values.strides[2] = 200; });
  refuses("q.scales has shape [2, 8], but must be a single value or [B, G] = [2, 2]",
          [](auto& args) { args.qkv.q.scales.shape[1] = 8; });
  refuses("sinks.values has shape", [](auto& args) { args.qkv.sinks->values.shape[1] = 8; });
  refuses("out overlaps k", [](auto& args) { args.out.data = args.qkv.k.values.data; });
}

TEST_CASE("the quantiser of Q and K and V refuses what would give a wrong result") {
  const auto refuses =
      refusals("quantize_qkv", quantizer_args(), [](const auto& args) { return plan(args); });
  CHECK(plan(quantizer_args()).has_value());
  refuses("out.score_offsets is missing", [](auto& args) { args.out.score_offsets.reset(); });
  refuses("out mixes single scales", [](auto& args) { args.out.k.scales.shape = {}; });
  refuses("out.k.scales overlaps out.q.scales",
          [](auto& args) { args.out.k.scales = args.out.q.scales; });
  refuses("out.v overlaps v", [](auto& args) { args.out.v.values.data = args.v.data; });
}

TEST_CASE("attention takes tensors whose axes lie in any order") {
  AttentionArgs args = bf16_args();
  std::array<std::size_t, 3> order{0, 1, 2};
  do {
    std::int64_t stride = 128;
    for (const std::size_t axis : order)
      args.out.strides[axis] = std::exchange(stride, stride * args.out.shape[axis]);
    const device::HeadRows out = plan(args)->attend.args.out;
    CHECK(Dims{out.sequence_stride, out.token_stride, out.head_stride, 1} == args.out.strides);
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("attention without queries launches nothing") {
  CHECK_FALSE(plan(bf16_args(0)).has_value());
  CHECK_FALSE(plan(bf16_args(2, 0)).has_value());
  CHECK(plan(bf16_args(2, 100, 0)).has_value());
}

TEST_CASE("attention's workspace is linear in the tokens and holds all that is cut from it") {
  std::mt19937 random(3);
  const auto up_to = [&](int most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int round = 0; round < 300; ++round) {
    const std::int64_t kv_heads = up_to(4);
    const AttentionArgs args =
        bf16_args(up_to(9), up_to(300), up_to(300), kv_heads * up_to(5), kv_heads);
    const auto* end = static_cast<const std::byte*>(plan(args)->quantize.args.sinks.values.data) +
                      args.q.shape[0] * kv_heads * 256;
    CHECK(end - static_cast<const std::byte*>(args.workspace.data) <= args.workspace.shape[0]);
  }
  constexpr std::int64_t tokens = 1 << 20;
  CHECK(Attention{128}.workspace_bytes({1, tokens, tokens, 32, 8}) < tokens * 48 * 128 * 110 / 100);
}

TEST_CASE("attention draws tickets whenever a packed batch could have more jobs than CTAs") {
  std::mt19937 random(5);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::int64_t> lengths(1 + random() % 9);
    for (std::int64_t& length : lengths) length = static_cast<std::int64_t>(random() % 200);
    const std::int64_t tokens = std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
    const auto group = static_cast<std::int64_t>(1 + random() % 5);
    const AttentionGeometry geometry = attention_geometry(
        config, {std::ssize(lengths), tokens, tokens, 2 * group, 2, 128, true}, true, 132);
    std::int64_t jobs = 0;
    for (const std::int64_t length : lengths)
      jobs += 2 * ceil_div(ceil_div(length, 64) * group, geometry.job_strips);
    CHECK((geometry.draws_tickets || std::cmp_less_equal(jobs, geometry.grid)));
  }
}
