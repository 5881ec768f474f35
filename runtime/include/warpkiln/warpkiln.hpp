#pragma once

#include "warpkiln/errors.hpp"
#include "warpkiln/exchange.hpp"
#include "warpkiln/gemm.hpp"
#include "warpkiln/quant.hpp"
#include "warpkiln/runtime.hpp"
