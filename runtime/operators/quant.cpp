#include "warpkiln/quant.hpp"

#include "runtime/operators/quant_call.hpp"

namespace warpkiln {

class QuantLauncher {
 public:
  QuantLauncher(const Runtime& runtime, const Template& kernel, const Parameters& parameters)
      : config_(QuantConfig::from(kernel.resolve(parameters))),
        kernel_(runtime.get(kernel, parameters)),
        occupancy_{kernel_.sm_count(), kernel_.ctas_per_sm(config_.threads())} {}

  template <typename Args>
  void launch(const Args& args, Stream stream) const {
    if (auto planned = plan_launch(config_, occupancy_, args)) {
      planned->config.stream = stream;
      kernel_.launch(planned->config, planned->args);
    }
  }

  const Kernel& kernel() const { return kernel_; }

 private:
  QuantConfig config_;
  Kernel kernel_;
  Occupancy occupancy_;
};

template <typename Args>
QuantHandle<Args>::QuantHandle(const Runtime& runtime, const Parameters& parameters)
    : launcher_(std::make_shared<QuantLauncher>(runtime, kernel_template(), parameters)) {}

template <typename Args>
void QuantHandle<Args>::operator()(const Args& args, Stream stream) const {
  launcher_->launch(args, stream);
}

template <typename Args>
const Kernel& QuantHandle<Args>::kernel() const {
  return launcher_->kernel();
}

template class QuantHandle<QuantizeArgs>;
template class QuantHandle<SiluMulQuantArgs>;

}  // namespace warpkiln
