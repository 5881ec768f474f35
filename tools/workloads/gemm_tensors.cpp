#include "tools/workloads/gemm_tensors.hpp"

#include <algorithm>

#include "generator/arithmetic.hpp"
#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/grouped_gemm.hpp"
#include "tools/workloads/inputs.hpp"

namespace warpkiln::tools {
namespace {

const KernelDeclaration& declaration() { return find_kernel(MaskedGemmArgs::kernel_name); }

std::vector<BuiltinKernel> given_gemms(const GemmProblem& problem) {
  const Parameters& given = problem.parameters;
  if (problem.kind != GemmKind::layer) {
    const bool is_masked = problem.kind == GemmKind::masked;
    return {{declaration().name(),
             merged(part_of(given, declaration().schema),
                    {{"ROW_LAYOUT",
                      is_masked ? MaskedGemmArgs::row_layout : ContiguousGemmArgs::row_layout}})}};
  }
  return with_given_tuning(
      layer_gemms(masked_moe_schema().resolve(part_of(given, masked_moe_schema()))), given);
}

std::size_t workspace_bytes(const GemmProblem& problem) {
  if (problem.kind != GemmKind::layer) return 0;
  return MaskedMoe{.d = int_of(problem.gemms().back(), "K")}.workspace_bytes(problem.experts,
                                                                             problem.capacity);
}

}  // namespace

Schema single_gemm_schema(const std::string& name) {
  Schema schema{name, declaration().schema.parameters};
  std::erase_if(schema.parameters, [](const ParameterSpec& spec) {
    return spec.name == "ROW_LAYOUT" || spec.name == "EPILOGUE";
  });
  return schema;
}

std::vector<BuiltinKernel> with_given_tuning(std::vector<BuiltinKernel> kernels,
                                             const Parameters& given) {
  for (auto& [name, gemm] : kernels) {
    if (name != declaration().name()) continue;
    if (given.contains("EPILOGUE") && given.at("EPILOGUE") != gemm.at("EPILOGUE")) continue;
    for (const Axis& axis : declaration().space) {
      if (given.contains(axis.name)) gemm.emplace(axis.name, given.at(axis.name));
    }
  }
  return kernels;
}

std::vector<Parameters> GemmProblem::gemms() const {
  std::vector<Parameters> all;
  for (const BuiltinKernel& gemm : given_gemms(*this))
    all.push_back(declaration().schema.resolve(gemm.parameters));
  return all;
}

RealRows GemmProblem::real_rows(const std::vector<int>& counts) const {
  if (kind != GemmKind::contiguous) return masked_rows(counts, capacity);
  RealRows real;
  std::int64_t start = 0;
  for (const int given : counts) {
    const std::int64_t end = std::clamp(given, 0, capacity);
    real.push_back({0, static_cast<std::size_t>(start),
                    static_cast<std::size_t>(std::max(end, start) - start)});
    start = round_up(end, alignment);
  }
  return real;
}

std::vector<int> GemmProblem::counts_for(std::vector<int> sizes) const {
  if (kind != GemmKind::contiguous) return sizes;
  int end = 0;
  for (int& size : sizes) size = end = static_cast<int>(round_up(end, alignment)) + size;
  return sizes;
}

Dims GemmProblem::rows_of(std::int64_t width) const {
  if (kind == GemmKind::contiguous) return {capacity, width};
  return {experts, capacity, width};
}

GemmOperator get_operator(const Runtime& runtime, const GemmProblem& problem) {
  const std::vector<BuiltinKernel> gemms = given_gemms(problem);
  if (problem.kind == GemmKind::layer) return MaskedMoeHandle(runtime, gemms);
  if (problem.kind == GemmKind::masked) {
    return [gemm = MaskedGemm::Handle(runtime, gemms[0].parameters)](const MaskedMoeArgs& args,
                                                                     Stream stream) {
      gemm({args.recv_x, args.w13, args.masked_m, args.out, args.hints}, stream);
    };
  }
  return [gemm = ContiguousGemm::Handle(runtime, gemms[0].parameters),
          alignment = problem.alignment](const MaskedMoeArgs& args, Stream stream) {
    gemm({args.recv_x, args.w13, args.masked_m, alignment, args.out, args.hints}, stream);
  };
}

GemmTensors::GemmTensors(const Runtime& runtime, const GemmProblem& problem, std::uint64_t seed)
    : tokens(RowBuffer::allocate(DType::fp8, problem.rows_of(int_of(problem.gemms().front(), "K")),
                                 problem.row_padding)),
      token_scales(
          ScaleBuffer::allocate(tokens.tensor.shape, scale_layout_of(problem.gemms().front()))),
      counts(problem.experts * sizeof(int)),
      out(RowBuffer::allocate(DType::bf16, problem.rows_of(int_of(problem.gemms().back(), "N")),
                              problem.row_padding)),
      workspace(workspace_bytes(problem)) {
  for (const Parameters& gemm : problem.gemms()) {
    weights.emplace_back(runtime, Dims{problem.experts, int_of(gemm, "N"), int_of(gemm, "K")},
                         2 * seed + weights.size(), problem.is_positive);
  }
  args = {.recv_x = {tokens.tensor, token_scales.tensor()},
          .w13 = weights.front().tensor(),
          .w2 = weights.back().tensor(),
          .masked_m = Tensor::contiguous(counts.data(), DType::int32, {problem.experts}),
          .out = out.tensor,
          .workspace = bytes_in(workspace),
          .limit = problem.limit,
          .hints = problem.hints};
}

void GemmTensors::write_counts(const std::vector<int>& values) const {
  counts.write(values.data(), {0, values.size() * sizeof(int)});
}

}  // namespace warpkiln::tools
