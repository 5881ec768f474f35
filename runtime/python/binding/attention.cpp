#include "warpkiln/attention.hpp"

#include <utility>

#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/operators/attention_tensors.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/operator_function.hpp"

namespace warpkiln::python {
namespace {

/// Reads a call's arguments in turn, with the groups that these operators share.
class AttentionReader : public CallReader {
 public:
  AttentionReader(std::string_view operation, ffi::PackedArgs given)
      : CallReader(operation), given_(given) {}

  ffi::AnyView next() { return given_[position_++]; }
  Tensor next_tensor(std::string_view name) { return tensor(name, next()); }
  bool next_flag(std::string_view name) { return number<bool>(name, next()).value_or(false); }

  /// (cu_seqlens_q, cu_seqlens_k): both, or neither.
  std::optional<PackedSequences> packed() {
    const ffi::AnyView queries = next();
    const ffi::AnyView keys = next();
    if (queries == nullptr && keys == nullptr) return std::nullopt;
    return PackedSequences{tensor("cu_seqlens_q", queries), tensor("cu_seqlens_k", keys)};
  }

  /// (q, k and v, each with its scales, score_offsets, the three of the sinks)
  Fp8Qkv fp8_qkv(const std::array<std::string_view, 7>& names, VLayout layout) {
    return {{next_tensor(names[0]), next_tensor(names[1])},
            {next_tensor(names[2]), next_tensor(names[3])},
            {next_tensor(names[4]), next_tensor(names[5])},
            layout,
            optional_tensor(names[6], next()),
            sinks()};
  }

  /// (causal, softmax_scale, max_sms, pdl)
  AttentionOptions options() {
    return {next_flag("causal"), number<float>("softmax_scale", next()), max_sms(next()),
            pdl(next())};
  }

 private:
  std::optional<Sinks> sinks() {
    const std::array given{next(), next(), next()};
    if (std::ranges::all_of(given, [](auto value) { return value == nullptr; }))
      return std::nullopt;
    return Sinks{tensor("sinks.keys", given[0]), tensor("sinks.scores", given[1]),
                 tensor("sinks.values", given[2])};
  }

  ffi::PackedArgs given_;
  int position_ = 0;
};

const Schema& attention_schema() { return find_kernel(AttentionFp8Args::kernel_name).schema; }

VLayout layout_in(ffi::PackedArgs options) {
  return v_layout_of(read_options(attention_schema(), {"V_LAYOUT"}, options));
}

/// An operator's handles, by GPU and head dim.
template <typename Shape>
class Handles {
 public:
  explicit Handles(Shape shape = {}) : shape_(std::move(shape)) {}

  /// Checks the inputs' sizes, ahead of the results that Python could not allocate from them.
  const Shape::Handle& get(std::string_view operation, int gpu, const Tensor& q, const Tensor& k,
                           const std::optional<PackedSequences>& packed) {
    attention_extent(operation, 0, q, k, packed);
    const std::int64_t head_dim = q.shape[q.shape.size() - 1];
    return handles_.get({gpu, head_dim}, [&] {
      Shape shape = shape_;
      shape.head_dim =
          int_of(with_sizes(attention_schema(), {}, {{"HEAD_DIM", head_dim}}, operation, "q", q),
                 "HEAD_DIM");
      return runtime_.get(shape);
    });
  }

 private:
  Runtime runtime_ = current_runtime();
  Shape shape_;
  HandleCache<std::pair<int, std::int64_t>, typename Shape::Handle> handles_;
};

class QuantizeQkvFunction {
 public:
  explicit QuantizeQkvFunction(ffi::PackedArgs options) : layout_(layout_in(options)) {}

  /// (q, k, v, packed, the FP8 results, workspace, center_keys, rotate, pdl)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = "quantize_qkv";
    AttentionReader reader(operation, given);
    QuantizeQkvArgs args{reader.next_tensor("q"), reader.next_tensor("k"), reader.next_tensor("v"),
                         reader.packed()};
    const DeviceScope scope(reader.gpu());
    const auto& handle = handles_.get(operation, reader.gpu(), args.q, args.k, args.packed);
    args.out = reader.fp8_qkv({"out.q", "out.q.scales", "out.k", "out.k.scales", "out.v",
                               "out.v.scales", "out.score_offsets"},
                              layout_);
    args.workspace = reader.next_tensor("workspace");
    args.center_keys = reader.next_flag("center_keys");
    args.rotate = reader.next_flag("rotate");
    args.pdl = reader.pdl(reader.next());
    handle(args, current_stream(reader.gpu()));
  }

 private:
  VLayout layout_;
  Handles<QuantizeQkv> handles_;
};

/// Goes on with (out, lse, workspace, options), and launches.
template <typename Args, typename Handle>
void finish_call(AttentionReader& reader, Args& args, const Handle& handle) {
  args.out = reader.next_tensor("out");
  args.lse = reader.optional_tensor("lse", reader.next());
  args.workspace = reader.next_tensor("workspace");
  args.options = reader.options();
  handle(args, current_stream(reader.gpu()));
}

class AttentionFp8Function {
 public:
  explicit AttentionFp8Function(ffi::PackedArgs options)
      : layout_(layout_in(options)), handles_({.v_layout = layout_}) {}

  /// (the FP8 inputs, packed...)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = "attention_fp8";
    AttentionReader reader(operation, given);
    AttentionFp8Args args{
        reader.fp8_qkv({"q", "q.scales", "k", "k.scales", "v", "v.scales", "score_offsets"},
                       layout_),
        reader.packed()};
    const DeviceScope scope(reader.gpu());
    finish_call(
        reader, args,
        handles_.get(operation, reader.gpu(), args.qkv.q.values, args.qkv.k.values, args.packed));
  }

 private:
  VLayout layout_;
  Handles<AttentionFp8> handles_;
};

class AttentionFunction {
 public:
  explicit AttentionFunction(ffi::PackedArgs /*options*/) {}

  /// (q, k, v, packed...)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = "attention";
    AttentionReader reader(operation, given);
    AttentionArgs args{reader.next_tensor("q"), reader.next_tensor("k"), reader.next_tensor("v"),
                       reader.packed()};
    const DeviceScope scope(reader.gpu());
    finish_call(reader, args, handles_.get(operation, reader.gpu(), args.q, args.k, args.packed));
  }

 private:
  Handles<Attention> handles_;
};

/// (sequences, queries, keys, heads, kv_heads, head_dim)
template <typename Shape>
ffi::Any workspace_bytes(ffi::PackedArgs given) {
  const auto size = [&](int index) { return given[index].cast<std::int64_t>(); };
  const auto head_dim = static_cast<int>(CallReader("attention").size("head_dim", given[5], 256));
  return Shape{head_dim}.workspace_bytes({size(0), size(1), size(2), size(3), size(4)});
}

const Export quantize_qkv("quantize_qkv", make_operator<QuantizeQkvFunction>);
const Export attention_fp8("attention_fp8", make_operator<AttentionFp8Function>);
const Export attention("attention", make_operator<AttentionFunction>);
const Export quantize_qkv_bytes("quantize_qkv_workspace_bytes", workspace_bytes<QuantizeQkv>);
const Export attention_bytes("attention_workspace_bytes", workspace_bytes<Attention>);

}  // namespace
}  // namespace warpkiln::python
