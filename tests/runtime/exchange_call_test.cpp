#include "runtime/operators/exchange_call.hpp"

#include "tests/support/address.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/refusals.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using testing::address;
using testing::refusals;

namespace {

DispatchArgs dispatch_args(std::int64_t tokens = 5, std::int64_t capacity = 8) {
  const Dims rows{2, capacity, 256};
  return {.x = Tensor::contiguous(address(1), DType::bf16, {tokens, 256}),
          .topk_ids = Tensor::contiguous(address(2), DType::int64, {tokens, 2}),
          .recv_x = {Tensor::contiguous(address(3), DType::fp8, rows),
                     scale_tensor(address(4), rows, ScaleLayout::col_major)},
          .masked_m = Tensor::contiguous(address(5), DType::int32, {2}),
          .places = Tensor::contiguous(address(6), DType::int32, {tokens, 2})};
}

CombineArgs combine_args() {
  return {Tensor::contiguous(address(1), DType::bf16, {2, 8, 256}),
          Tensor::contiguous(address(2), DType::fp32, {5, 2}), dispatch_args().places,
          Tensor::contiguous(address(3), DType::bf16, {5, 256})};
}

template <typename Args>
auto plan(const Args& args) {
  const Parameters resolved =
      Template::builtin(Args::kernel_name).resolve({{"H", 256}, {"TOP_K", 2}});
  return plan_launch(ExchangeConfig::from(resolved), {.sms = 132, .ctas_per_sm = 1}, args);
}

}  // namespace

TEST_CASE("dispatch refuses a capacity that could lose a token") {
  CHECK(plan(dispatch_args(8, 8)).has_value());
  CHECK_ERROR(plan(dispatch_args(9, 8)), InvalidArgument,
              "T must be at least the number of tokens");
  CHECK_ERROR(plan(dispatch_args(1, 1 << 30)), InvalidArgument, "E x T must be below 2^31");
}

TEST_CASE("dispatch launches without tokens, to clear the counts") {
  CHECK(plan(dispatch_args(0, 0))->config.grid.x == 1);
}

TEST_CASE("a bad argument of dispatch is refused by name") {
  const auto refuses = refusals("dispatch", dispatch_args(), plan<DispatchArgs>);
  refuses("topk_ids is int32", [](auto& a) { a.topk_ids.dtype = DType::int32; });
  refuses("topk_ids has shape [4, 2], but must be [M, k]",
          [](auto& a) { a.topk_ids.shape[0] = 4; });
  refuses("first_expert is -1", [](auto& a) { a.first_expert = -1; });
  refuses("places overlaps topk_ids", [](auto& a) { a.places.data = address(2); });
  refuses("masked_m has shape [3]", [](auto& a) { a.masked_m.shape[0] = 3; });
}

TEST_CASE("a bad argument of combine is refused by name") {
  const auto refuses = refusals("combine", combine_args(), plan<CombineArgs>);
  refuses("topk_weights is bf16", [](auto& a) { a.topk_weights.dtype = DType::bf16; });
  refuses("y has shape [16, 256], but must have 3", [](auto& a) { a.y.shape = {16, 256}; });
  refuses("out overlaps y", [](auto& a) { a.out.data = address(1); });
}
