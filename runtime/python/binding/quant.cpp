#include "warpkiln/quant.hpp"

#include "generator/declaration.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/operators/quant_call.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/operator_function.hpp"

namespace warpkiln::python {
namespace {

template <typename Args>
class QuantFunction {
 public:
  explicit QuantFunction(ffi::PackedArgs options)
      : options_(read_options(schema(), {"SCALE_FORMAT", "SCALE_LAYOUT", "GRID_MODE"}, options)) {}

  /// (input, masked_m, q, scales, limit, max_rows, max_sms, pdl)
  void operator()(ffi::PackedArgs given) {
    CallReader reader(Args::kernel_name);
    Args args{reader.tensor(input_name, given[0]), reader.optional_tensor("masked_m", given[1])};
    const DeviceScope scope(reader.gpu());
    const Handle& handle = handle_for(reader.gpu(), input_of(args));
    args.q = reader.tensor("q", given[2]);
    args.scales = reader.tensor("scales", given[3]);
    if constexpr (is_gated) args.limit = reader.number<float>("limit", given[4]);
    args.hints.max_rows = reader.number<std::int64_t>("max_rows", given[5]);
    args.hints.max_sms = reader.max_sms(given[6]);
    args.hints.pdl = reader.pdl(given[7]);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  using Handle = OperatorHandle<Args>;

  static constexpr bool is_gated = std::is_same_v<Args, SiluMulQuantArgs>;
  static constexpr std::string_view input_name = is_gated ? "gateup" : "x";

  static const Tensor& input_of(const QuantizeArgs& args) { return args.x; }
  static const Tensor& input_of(const SiluMulQuantArgs& args) { return args.gateup; }

  static const Schema& schema() { return find_kernel(Args::kernel_name).schema; }

  const Handle& handle_for(int gpu, const Tensor& input) {
    const std::size_t rank = input.shape.size() == 3 ? 3 : 2;
    const std::int64_t width =
        ShapeCheck(Args::kernel_name, input_name, input, rank, quant_rank_rule)[rank - 1];
    return handles_.get({gpu, width}, [&] {
      const Parameters sizes{{"D", is_gated ? width / 2 : width}};
      return Handle(runtime_,
                    with_sizes(schema(), options_, sizes, Args::kernel_name, input_name, input));
    });
  }

  Runtime runtime_ = current_runtime();
  Parameters options_;
  HandleCache<std::pair<int, std::int64_t>, Handle> handles_;
};

const Export quantize("quantize", make_operator<QuantFunction<QuantizeArgs>>);
const Export silu_mul_quant("silu_mul_quant", make_operator<QuantFunction<SiluMulQuantArgs>>);

}  // namespace
}  // namespace warpkiln::python
