#include "runtime/operators/quant_call.hpp"

#include <cmath>
#include <limits>

#include "tests/support/address.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/refusals.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using testing::address;
using testing::refusals;

namespace {

SiluMulQuantArgs masked(std::int64_t experts = 4, std::int64_t capacity = 6, std::int64_t d = 256) {
  return {.gateup = Tensor::contiguous(address(1), DType::bf16, {experts, capacity, 2 * d}),
          .masked_m = Tensor::contiguous(address(2), DType::int32, {experts}),
          .q = Tensor::contiguous(address(3), DType::fp8, {experts, capacity, d}),
          .scales = scale_tensor(address(4), {experts, capacity, d}, ScaleLayout::col_major)};
}

std::optional<QuantLaunch> plan(const SiluMulQuantArgs& args, int d = 256) {
  const Parameters resolved = Template::builtin("silu_mul_quant").resolve({{"D", d}});
  return plan_launch(QuantConfig::from(resolved), {.sms = 132, .ctas_per_sm = 2}, args);
}

}  // namespace

TEST_CASE("scale tensors have the documented shapes and strides") {
  const auto describes = [](const Dims& values, ScaleLayout layout, DType dtype, const Dims& shape,
                            const Dims& strides, std::size_t words) {
    const Tensor scales = scale_tensor(nullptr, values, layout);
    return scales.dtype == dtype && scales.shape == shape && scales.strides == strides &&
           scale_bytes(values, layout) == words * 4;
  };
  CHECK(describes({3, 6, 640}, ScaleLayout::row_major, DType::fp32, {3, 6, 5}, {30, 5, 1}, 90));
  CHECK(describes({3, 6, 640}, ScaleLayout::col_major, DType::fp32, {3, 6, 5}, {40, 1, 8}, 120));
  CHECK(describes({3, 6, 640}, ScaleLayout::packed, DType::int32, {3, 6, 2}, {16, 1, 8}, 48));
  CHECK(describes({6, 640}, ScaleLayout::row_major, DType::fp32, {6, 5}, {5, 1}, 30));
  CHECK(describes({6, 640}, ScaleLayout::col_major, DType::fp32, {6, 5}, {1, 8}, 40));
  CHECK_ERROR(scale_bytes({6, 200}, ScaleLayout::packed), InvalidArgument, "multiple of 128");
}

TEST_CASE("strides reach the kernel in 64 bits") {
  SiluMulQuantArgs args = masked(256, 4096, 7168);
  args.gateup.strides = {std::int64_t{1} << 33, 16384, 1};
  const device::QuantArgs sent = plan(args, 7168)->args;
  CHECK(sent.input.expert_stride == std::int64_t{1} << 33);
  CHECK(sent.input.stride == 16384);
  CHECK(sent.scales.stride == 4096);
  CHECK(std::isinf(sent.limit));
}

TEST_CASE("a cap on the SMs caps the CTAs") {
  SiluMulQuantArgs args = masked(64, 4096);
  CHECK(plan(args)->config.grid.x == 264);
  args.hints.max_sms = 100;
  CHECK(plan(args)->config.grid.x == 100);
  args.hints.max_sms = 1000;
  CHECK(plan(args)->config.grid.x == 264);
}

TEST_CASE("no rows means no launch even with null pointers") {
  SiluMulQuantArgs args = GENERATE(masked(0, 6), masked(4, 0));
  args.gateup.data = args.q.data = args.scales.data = nullptr;
  CHECK_FALSE(plan(args).has_value());
}

TEST_CASE("the stride of a dimension of one does not matter") {
  SiluMulQuantArgs args = masked(1, 1, 128);
  args.gateup.strides = {3, -5, 1};
  args.scales.strides = {7, 7, 7};
  CHECK(plan(args, 128).has_value());
}

TEST_CASE("a bad argument is refused by name") {
  using Args = SiluMulQuantArgs;
  const auto refuses =
      refusals("silu_mul_quant", masked(), [](const Args& args) { return plan(args); });
  refuses("gateup is a null pointer", [](Args& a) { a.gateup.data = nullptr; });
  refuses("q is a null pointer", [](Args& a) { a.q.data = nullptr; });
  refuses("scales is a null pointer", [](Args& a) { a.scales.data = nullptr; });
  refuses("masked_m is a null pointer", [](Args& a) { a.masked_m->data = nullptr; });
  refuses("gateup is misaligned", [](Args& a) { a.gateup.data = address(1, 2); });
  refuses("q is misaligned", [](Args& a) { a.q.data = address(3, 8); });
  refuses("scales is misaligned", [](Args& a) { a.scales.data = address(4, 2); });
  refuses("masked_m is in host memory", [](Args& a) { a.masked_m->memory = Memory::host; });
  refuses("gateup is fp16, but must be bf16", [](Args& a) { a.gateup.dtype = DType::fp16; });
  refuses("masked_m is int64, but must be int32",
          [](Args& a) { a.masked_m->dtype = DType::int64; });
  refuses("gateup has shape [4, 6, 256], but must be [E, T, 2 D] = [4, 6, 512]",
          [](Args& a) { a.gateup.shape[2] = 256; });
  refuses("q has shape [4, 5, 256]", [](Args& a) { a.q.shape[1] = 5; });
  refuses("masked_m has shape [3]", [](Args& a) { a.masked_m->shape = {3}; });
  refuses("gateup has shape [4, 6, 512], but must have 3 dimensions with masked_m, and 2 without",
          [](Args& a) { a.masked_m.reset(); });
  refuses("gateup has shape [4, -6, 512]", [](Args& a) { a.gateup.shape[1] = -6; });
  refuses("q has strides [] for shape", [](Args& a) { a.q.strides = {}; });
  refuses("gateup has strides [3072, 1, 6] for shape [4, 6, 512], but its last dimension",
          [](Args& a) { a.gateup.strides = {3072, 1, 6}; });
  refuses("gateup has strides [4096, 516, 1] for shape [4, 6, 512], but its rows must be aligned",
          [](Args& a) { a.gateup.strides = {4096, 516, 1}; });
  refuses("gateup has strides [-3072, 512, 1]", [](Args& a) { a.gateup.strides[0] = -3072; });
  refuses("gateup has strides [4611686018427387904,",
          [](Args& a) { a.gateup.strides[0] = std::int64_t{1} << 62; });
  refuses("masked_m has strides [2]", [](Args& a) { a.masked_m->strides = {2}; });
  refuses("scales has strides [12, 2, 1] for shape [4, 6, 2], but its columns must be contiguous",
          [](Args& a) { a.scales.strides = {12, 2, 1}; });
  refuses("q has strides [0, 256, 1] for shape [4, 6, 256], but an output must not overlap itself",
          [](Args& a) { a.q.strides[0] = 0; });
  refuses("q overlaps gateup", [](Args& a) { a.q.data = address(1, 1024); });
  refuses("scales overlaps masked_m", [](Args& a) { a.scales.data = address(2); });
  refuses("limit is 0, but must be positive", [](Args& a) { a.limit = 0; });
  refuses("limit is nan", [](Args& a) { a.limit = std::numeric_limits<float>::quiet_NaN(); });
  refuses("max_rows is -1", [](Args& a) { a.hints.max_rows = -1; });
  refuses("max_sms is 0", [](Args& a) { a.hints.max_sms = 0; });
}

TEST_CASE("sizes past the limits are refused") {
  CHECK(plan(masked(8192, 1)).has_value());
  CHECK_ERROR(plan(masked(8193, 1)), InvalidArgument, "at most 8192 experts");
  CHECK_ERROR(plan(masked(8192, 1 << 20)), InvalidArgument, "at most 2^36 values");
}

TEST_CASE("tuning adds to a shape and cannot contradict it") {
  const SiluMulQuant tuned{.d = 256, .tuning = {{"WARPS", 8}}};
  CHECK(tuned.parameters().at("WARPS") == Value(8));
  const SiluMulQuant contradicted{.d = 256, .tuning = {{"D", 512}}};
  CHECK_ERROR(contradicted.parameters(), InvalidArgument, "D is in tuning");
}
