#include <tuple>

#include "generator/declaration.hpp"
#include "generator/kernels/fused_moe.hpp"
#include "generator/kernels/moe_align.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/operator_function.hpp"
#include "warpkiln/fused_moe.hpp"
#include "warpkiln/sorted.hpp"

namespace warpkiln::python {
namespace {

class AlignFunction {
 public:
  explicit AlignFunction(ffi::PackedArgs /*options*/) {}

  /// (topk_ids, expert_map, the three tables, workspace, block_size, num_experts, pdl)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = "moe_align_block_size";
    CallReader reader(operation);
    MoeAlignArgs args{reader.tensor("topk_ids", given[0]),
                      reader.optional_tensor("expert_map", given[1])};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck ids(operation, "topk_ids", args.topk_ids, 2);
    const std::int64_t block_size = reader.size("block_size", given[6], max_block_size);
    const std::int64_t experts =
        reader.size("num_experts", given[7], device::GemmTiling::max_experts);
    const Key key{reader.gpu(), experts, block_size, ids[1], args.topk_ids.dtype};
    const auto& handle = handles_.get(key, [&] {
      const Schema& schema = find_kernel(MoeAlignArgs::kernel_name).schema;
      return MoeAlign::Handle(
          runtime_, with_ids(schema, {{"E", experts}, {"BLOCK_SIZE_M", block_size}}, operation,
                             args.topk_ids));
    });
    args.sorted_token_ids = reader.tensor("sorted_token_ids", given[2]);
    args.expert_ids = reader.tensor("expert_ids", given[3]);
    args.num_padded = reader.tensor("num_padded", given[4]);
    args.workspace = reader.optional_tensor("workspace", given[5]).value_or(Tensor{.shape = {0}});
    args.pdl = reader.pdl(given[8]);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  using Key = std::tuple<int, std::int64_t, std::int64_t, std::int64_t, DType>;

  Runtime runtime_ = current_runtime();
  HandleCache<Key, MoeAlign::Handle> handles_;
};

class FusedFunction {
 public:
  explicit FusedFunction(ffi::PackedArgs options)
      : options_(read_options(fused_moe_schema(), {"SCALE_FORMAT"}, options)) {}

  /// (x, w13 and w2, each with its scales, topk_weights, topk_ids, expert_map, out, workspace,
  /// limit, max_sms, pdl)
  void operator()(ffi::PackedArgs given) {
    CallReader reader(operation);
    FusedMoeArgs args{reader.tensor("x", given[0]),
                      reader.optional_tensor("x.scales", given[1]),
                      {reader.tensor("w13", given[2]), reader.tensor("w13.scales", given[3])},
                      {reader.tensor("w2", given[4]), reader.tensor("w2.scales", given[5])},
                      reader.tensor("topk_weights", given[6]),
                      reader.tensor("topk_ids", given[7]),
                      reader.optional_tensor("expert_map", given[8])};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck tokens(operation, "x", args.x, 2);  // Ahead of `out`.
    const FusedMoeHandle& handle = handle_for(args, reader.gpu());
    args.out = reader.tensor("out", given[9]);
    args.workspace = reader.tensor("workspace", given[10]);
    args.limit = reader.number<float>("limit", given[11]);
    args.max_sms = reader.max_sms(given[12]);
    args.pdl = reader.pdl(given[13]);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  using Key = std::tuple<int, std::int64_t, std::int64_t, std::int64_t, std::int64_t, DType,
                         std::optional<ScaleLayout>>;

  static constexpr std::string_view operation = "fused_moe";

  const FusedMoeHandle& handle_for(const FusedMoeArgs& args, int gpu) {
    const ShapeCheck w2(operation, "w2", args.w2.values, 3);
    const ShapeCheck ids(operation, "topk_ids", args.topk_ids, 2);
    const auto layout = args.x_scales ? std::optional(layout_of(*args.x_scales)) : std::nullopt;
    return handles_.get({gpu, w2[0], w2[1], w2[2], ids[1], args.topk_ids.dtype, layout}, [&] {
      const Schema& schema = fused_moe_schema();
      Parameters sizes{{"E", w2[0]}, {"H", w2[1]}, {"D", w2[2]}};
      if (layout) sizes.insert({{"INPUT", "fp8"}, {"SCALE_LAYOUT", name_of(*layout)}});
      const Parameters of_w2 = with_sizes(schema, options_, sizes, operation, "w2", args.w2.values);
      return FusedMoeHandle(
          runtime_,
          fused_moe_kernels(schema.resolve(with_ids(schema, of_w2, operation, args.topk_ids))));
    });
  }

  Runtime runtime_ = current_runtime();
  Parameters options_;
  HandleCache<Key, FusedMoeHandle> handles_;
};

/// Clamped, because the operator is about to refuse whatever lies outside.
std::int64_t size_at(ffi::PackedArgs given, int index, std::int64_t most) {
  return std::clamp<std::int64_t>(given[index].cast<std::int64_t>(), 0, most);
}

/// (pairs, experts)
ffi::Any align_bytes(ffi::PackedArgs given) {
  return align_workspace_bytes(size_at(given, 0, max_align_pairs),
                               size_at(given, 1, device::GemmTiling::max_experts));
}

/// (tokens, top_k, experts, h, d)
ffi::Any fused_bytes(ffi::PackedArgs given) {
  return FusedWorkspace::bytes_for(
      {size_at(given, 3, max_width), size_at(given, 4, max_width),
       size_at(given, 2, device::GemmTiling::max_experts), size_at(given, 1, max_top_k)},
      given[0].cast<std::int64_t>());
}

const Export moe_align("moe_align_block_size", make_operator<AlignFunction>);
const Export fused_moe("fused_moe", make_operator<FusedFunction>);
const Export moe_align_bytes("moe_align_workspace_bytes", align_bytes);
const Export fused_moe_bytes("fused_moe_workspace_bytes", fused_bytes);

}  // namespace
}  // namespace warpkiln::python
