#include "warpkiln/gemm.hpp"

#include <tuple>

#include "generator/declaration.hpp"
#include "generator/kernels/grouped_gemm.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/operator_function.hpp"
#include "warpkiln/sorted.hpp"

namespace warpkiln::python {
namespace {

/// The GPU, two extents of the weights, and the layout of the tokens' scales.
using Key = std::tuple<int, std::int64_t, std::int64_t, ScaleLayout>;

/// (expected_m, max_sms, pdl)
GemmHints read_hints(const CallReader& reader, ffi::PackedArgs given) {
  return {reader.number<std::int64_t>("expected_m", given[0]), reader.max_sms(given[1]),
          reader.pdl(given[2])};
}

/// (masked_m, out, unused, hints...)
void read_rows(CallReader& reader, ffi::PackedArgs given, MaskedGemmArgs& args) {
  args.masked_m = reader.tensor("masked_m", given[0]);
  args.out = reader.tensor("out", given[1]);
  args.hints = read_hints(reader, given.Slice(3));
}

/// (row_ends, out, alignment, hints...)
void read_rows(CallReader& reader, ffi::PackedArgs given, ContiguousGemmArgs& args) {
  args.row_ends = reader.tensor("row_ends", given[0]);
  args.out = reader.tensor("out", given[1]);
  args.alignment = reader.number<std::int64_t>("alignment", given[2]).value_or(1);
  args.hints = read_hints(reader, given.Slice(3));
}

/// (the three tables, topk_weights, out, block_size, top_k, hints...)
void read_rows(CallReader& reader, ffi::PackedArgs given, SortedGemmArgs& args) {
  args.sorted_token_ids = reader.tensor("sorted_token_ids", given[0]);
  args.expert_ids = reader.tensor("expert_ids", given[1]);
  args.num_padded = reader.tensor("num_padded", given[2]);
  args.topk_weights = reader.optional_tensor("topk_weights", given[3]);
  args.block_size = reader.size("block_size", given[5], max_block_size);
  args.top_k = reader.size("top_k", given[6], max_gemm_rows);
  args.out = reader.tensor("out", given[4]);
  args.hints = read_hints(reader, given.Slice(7));
}

template <typename Args>
class GemmFunction {
 public:
  explicit GemmFunction(ffi::PackedArgs options)
      : options_(read_options(schema(), {"GRID_MODE"}, options)) {}

  /// (a, its scales, w, its scales, what read_rows() takes...)
  void operator()(ffi::PackedArgs given) {
    CallReader reader(operation_);
    Args args{{reader.tensor("a", given[0]), reader.tensor("a.scales", given[1])},
              {reader.tensor("w", given[2]), reader.tensor("w.scales", given[3])}};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck w(operation_, "w", args.w.values, 3);
    const ScaleLayout layout = layout_of(args.a.scales);
    const auto& handle = handles_.get({reader.gpu(), w[1], w[2], layout}, [&] {
      const Parameters sizes{{"N", w[1]},
                             {"K", w[2]},
                             {"SCALE_LAYOUT", name_of(layout)},
                             {"ROW_LAYOUT", Args::row_layout}};
      return OperatorHandle<Args>(
          runtime_, with_sizes(schema(), options_, sizes, operation_, "w", args.w.values));
    });
    constexpr bool is_masked = std::is_same_v<Args, MaskedGemmArgs>;
    const ShapeCheck tokens(operation_, "a", args.a.values, is_masked ? 3 : 2);  // Ahead of `out`.
    read_rows(reader, given.Slice(4), args);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  static const Schema& schema() { return find_kernel(Args::kernel_name).schema; }

  std::string operation_ = std::string(Args::row_layout) + "_gemm";
  Runtime runtime_ = current_runtime();
  Parameters options_;
  HandleCache<Key, OperatorHandle<Args>> handles_;
};

class LayerFunction {
 public:
  explicit LayerFunction(ffi::PackedArgs options)
      : options_(read_options(masked_moe_schema(), {"SCALE_FORMAT", "GRID_MODE"}, options)) {}

  /// (recv_x, w13 and w2, each with its scales, masked_m, out, workspace, limit, hints...)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = "masked_moe";
    CallReader reader(operation);
    MaskedMoeArgs args{
        {reader.tensor("recv_x", given[0]), reader.tensor("recv_x.scales", given[1])},
        {reader.tensor("w13", given[2]), reader.tensor("w13.scales", given[3])},
        {reader.tensor("w2", given[4]), reader.tensor("w2.scales", given[5])},
        reader.tensor("masked_m", given[6])};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck w2(operation, "w2", args.w2.values, 3);
    const ScaleLayout layout = layout_of(args.recv_x.scales);
    const auto& handle = handles_.get({reader.gpu(), w2[1], w2[2], layout}, [&] {
      const Parameters sizes{{"H", w2[1]}, {"D", w2[2]}, {"SCALE_LAYOUT", name_of(layout)}};
      return MaskedMoeHandle(runtime_, layer_gemms(with_sizes(masked_moe_schema(), options_, sizes,
                                                              operation, "w2", args.w2.values)));
    });
    const ShapeCheck tokens(operation, "recv_x", args.recv_x.values, 3);  // Ahead of `out`.
    args.out = reader.tensor("out", given[7]);
    args.workspace = reader.tensor("workspace", given[8]);
    args.limit = reader.number<float>("limit", given[9]);
    args.hints = read_hints(reader, given.Slice(10));
    handle(args, current_stream(reader.gpu()));
  }

 private:
  Runtime runtime_ = current_runtime();
  Parameters options_;
  HandleCache<Key, MaskedMoeHandle> handles_;
};

const Export masked_gemm("masked_gemm", make_operator<GemmFunction<MaskedGemmArgs>>);
const Export contiguous_gemm("contiguous_gemm", make_operator<GemmFunction<ContiguousGemmArgs>>);
const Export sorted_gemm("sorted_gemm", make_operator<GemmFunction<SortedGemmArgs>>);
const Export masked_moe("masked_moe", make_operator<LayerFunction>);

}  // namespace
}  // namespace warpkiln::python
