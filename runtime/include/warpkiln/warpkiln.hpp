#pragma once

#include "warpkiln/attention.hpp"
#include "warpkiln/errors.hpp"
#include "warpkiln/exchange.hpp"
#include "warpkiln/fused_moe.hpp"
#include "warpkiln/gemm.hpp"
#include "warpkiln/model.hpp"
#include "warpkiln/quant.hpp"
#include "warpkiln/runtime.hpp"
#include "warpkiln/sorted.hpp"
