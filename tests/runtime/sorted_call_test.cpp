#include "runtime/operators/sorted_call.hpp"

#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/fake_tensors.hpp"
#include "tests/support/refusals.hpp"
#include "tools/workloads/routed_ids.hpp"
#include "tools/workloads/routing.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

namespace {

constexpr Occupancy h100{.sms = 132, .ctas_per_sm = 1};

MoeAlignArgs align_args(const MoeAlign& shape, std::int64_t tokens) {
  const std::int64_t length = shape.sorted_length(tokens);
  return {fake(1, shape.id_type, {tokens, shape.top_k}),
          fake(2, DType::int32, {shape.num_experts}),
          fake(3, DType::int32, {length}),
          fake(4, DType::int32, {length / shape.block_size}),
          fake(5, DType::int32, {1}),
          fake(6, DType::uint8, {static_cast<std::int64_t>(shape.workspace_bytes(tokens))})};
}

AlignLaunch plan(const MoeAlign& shape, const MoeAlignArgs& args) {
  const auto config =
      AlignConfig::from(MoeAlign::Handle::kernel_template().resolve(shape.parameters()));
  return plan_launch(config, h100, args).value_or(AlignLaunch{});
}

std::optional<GemmLaunch> plan(const SortedGemmArgs& args) {
  const Parameters shape = SortedGemm{.n = 512, .k = 256}.parameters();
  return plan_launch(GemmConfig::from(SortedGemm::Handle::kernel_template().resolve(shape)), h100,
                     args);
}

}  // namespace

TEST_CASE("the sort's bad argument is refused by name") {
  using Args = MoeAlignArgs;
  const MoeAlign shape{.num_experts = 4, .top_k = 2, .block_size = 4};
  const auto refuses = refusals("moe_align_block_size", align_args(shape, 5000),
                                [&](const Args& args) { return plan(shape, args); });
  refuses("topk_ids is int32, but must be int64", [](Args& a) { a.topk_ids.dtype = DType::int32; });
  refuses("topk_ids has strides [1, 5000]", [](Args& a) { a.topk_ids.strides = {1, 5000}; });
  refuses("topk_ids has shape [1073741824, 2], but it may",
          [](Args& a) { a.topk_ids.shape[0] = 1 << 30; });
  refuses("expert_map has shape [3]", [](Args& a) { a.expert_map = fake(2, DType::int32, {3}); });
  refuses("sorted_token_ids has shape [10011], but must hold at least 10012",
          [](Args& a) { --a.sorted_token_ids.shape[0]; });
  refuses("expert_ids has shape [2502], but must hold at least 2503",
          [](Args& a) { --a.expert_ids.shape[0]; });
  refuses("num_padded overlaps topk_ids", [](Args& a) { a.num_padded.data = address(1); });
  refuses("workspace has shape [0], but must hold", [](Args& a) { a.workspace.shape[0] = 0; });
  CHECK_ERROR(plan({4097, 2, 4}, {}), InvalidArgument, "E is 4097");
  CHECK_ERROR(MoeAlign{}.sorted_length(1), InvalidArgument, "BLOCK_SIZE_M is 0");
}

TEST_CASE("the sort's tables, grid and workspace suffice for any routing") {
  std::mt19937_64 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(1 + random() % most); };
  for (int round = 0; round < 300; ++round) {
    MoeAlign shape{up_to(1 << up_to(12)), up_to(24), up_to(256)};
    shape.tuning.emplace("WARPS", up_to(shape.num_experts > 1000 ? 4 : 16));
    const int tokens = up_to(1 << up_to(12)) - 1;
    const tools::Routing routing{
        tools::pick_experts(shape.num_experts, std::int64_t{tokens} * shape.top_k, 0, round),
        shape.top_k, shape.num_experts};
    CHECK(tools::SortedTables::of(routing, shape.block_size).num_padded <=
          shape.sorted_length(tokens));
    const AlignLaunch launch = plan(shape, align_args(shape, tokens));
    const std::size_t ctas = launch.config.grid.x;
    CHECK(ctas * launch.config.block.x / 32 * launch.args.warp_pairs >= routing.ids.size());
    if (launch.args.step == device::AlignStep::count)
      CHECK(ctas * shape.num_experts * 4 <= shape.workspace_bytes(tokens));
  }
}

TEST_CASE("the sorted GEMM's bad argument is refused by name") {
  using Args = SortedGemmArgs;
  const Args good{fake_rows(1, {3, 256}),
                  fake_weights(3, 4, 512, 256),
                  fake(5, DType::int32, {18}),
                  fake(6, DType::int32, {4}),
                  fake(7, DType::int32, {1}),
                  4,
                  2,
                  fake(8, DType::fp32, {3, 2}),
                  fake(9, DType::bf16, {6, 512})};
  CHECK(plan(good).value_or(GemmLaunch{}).args.table.capacity == 16);
  const auto refuses = refusals("sorted_gemm", good, [](const Args& args) { return plan(args); });
  refuses("block_size is 0", [](Args& a) { a.block_size = 0; });
  refuses("top_k is -1", [](Args& a) { a.top_k = -1; });
  refuses("a has strides that are too large",
          [](Args& a) { a.a.values.strides[0] = std::int64_t{1} << 32; });
  refuses("w has shape [0, 512, 256], but must have an expert",
          [](Args& a) { a.w.values.shape[0] = 0; });
  refuses("expert_ids is int64", [](Args& a) { a.expert_ids.dtype = DType::int64; });
  refuses("num_padded is in host memory", [](Args& a) { a.num_padded.memory = Memory::host; });
  refuses("topk_weights has shape [3, 2], but must have a weight for each of the 3 pairs",
          [](Args& a) { a.top_k = 1; });
  refuses("out has shape [3, 512], but must be [M x top_k, N] = [6, 512]",
          [](Args& a) { a.out.shape[0] = 3; });
  refuses("out overlaps sorted_token_ids", [](Args& a) { a.out.data = address(5); });
}
