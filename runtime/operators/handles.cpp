// The operators' handles. Each *_call.hpp checks and plans the calls of one family.

#include "runtime/operators/attention_call.hpp"
#include "runtime/operators/exchange_call.hpp"
#include "runtime/operators/gemm_call.hpp"
#include "runtime/operators/qkv_call.hpp"
#include "runtime/operators/quant_call.hpp"
#include "runtime/operators/sorted_call.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {

Parameters with_tuning(Parameters fields, const Parameters& tuning) {
  for (const auto& choice : tuning) {
    if (!fields.insert(choice).second) {
      throw InvalidArgument(choice.first + " is in tuning, but must be set through its own field");
    }
  }
  return fields;
}

template <typename Args>
OperatorHandle<Args>::OperatorHandle(const Runtime& runtime, const Parameters& parameters)
    : variants_(std::make_shared<typename Args::Variants>(
          runtime.get_tuned(kernel_template(), parameters))) {}

template <typename Args>
void OperatorHandle<Args>::operator()(const Args& args, Stream stream) const {
  const auto& [kernel, config, occupancy] = variants_->choose(args);
  if (auto planned = plan_launch(config, occupancy, args)) planned->start(kernel, stream);
}

template <typename Args>
const Kernel& OperatorHandle<Args>::kernel() const {
  return variants_->untuned().kernel;
}

template <typename Args>
const Kernel& OperatorHandle<Args>::kernel_for(const Args& args) const {
  return variants_->choose(args).kernel;
}

template class OperatorHandle<QuantizeArgs>;
template class OperatorHandle<SiluMulQuantArgs>;
template class OperatorHandle<MaskedGemmArgs>;
template class OperatorHandle<ContiguousGemmArgs>;
template class OperatorHandle<SortedGemmArgs>;
template class OperatorHandle<MoeAlignArgs>;
template class OperatorHandle<DispatchArgs>;
template class OperatorHandle<CombineArgs>;
template class OperatorHandle<QuantizeQkvArgs>;
template class OperatorHandle<AttentionFp8Args>;

struct MaskedMoeHandle::Variants {
  GemmVariants up;
  GemmVariants down;
};

MaskedMoeHandle::MaskedMoeHandle(const Runtime& runtime,
                                 const std::vector<BuiltinKernel>& kernels) {
  const std::vector<TunedKernel> loaded = runtime.get_tuned(kernels);
  variants_ =
      std::make_shared<Variants>(Variants{GemmVariants(loaded.at(0)), GemmVariants(loaded.at(1))});
}

void MaskedMoeHandle::operator()(const MaskedMoeArgs& args, Stream stream) const {
  const auto& up = variants_->up.choose(args);
  const auto& down = variants_->down.choose(args);
  if (auto planned = plan_layer(up.config, down.config, up.occupancy, args)) {
    planned->front().start(up.kernel, stream);
    planned->back().start(down.kernel, stream);
  }
}

}  // namespace warpkiln
