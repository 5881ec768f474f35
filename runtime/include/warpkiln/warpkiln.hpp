#pragma once

#include "warpkiln/errors.hpp"
#include "warpkiln/quant.hpp"
#include "warpkiln/runtime.hpp"
