warpkiln_library(
  generator
  declaration.cpp
  digest.cpp
  formats.cpp
  kernels/quant_family.cpp
  kernels/quantize.cpp
  kernels/silu_mul_quant.cpp
  parameters.cpp
  program.cpp
  render.cpp
  schema.cpp
  target.cpp
  template.cpp)
warpkiln_embed(warpkiln_generator embedded_templates "${PROJECT_SOURCE_DIR}/templates")
