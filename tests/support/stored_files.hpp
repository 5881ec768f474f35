#pragma once

#include <string>

// Files as released versions wrote them. Every later version must read them.
namespace warpkiln::testing {

inline const std::string records_format_1 = R"({
  "format": 1,
  "records": [
    {"bucket":{"experts":0,"rows":64},"choice":{"BLOCK_SIZE_M":1,"WARPS":8},"gpu":"H100","kernel":"quantize","revision":"1","search":{"faulted":["WARPS=3"],"id":"abc","total":30,"tried":12},"shape":{"D":4096,"GRID_MODE":"persistent","SCALE_FORMAT":"fp32","SCALE_LAYOUT":"col_major"},"target":"sm_90a","timings":[{"best_us":1.5,"default_us":1.75,"inputs":"ROWS=64"}]}
  ]
}
)";

inline const std::string manifest_format_1 = R"json({
  "format": 1,
  "kernels": [
    {
      "kernel": "quantize",
      "parameters": {
        "D": 256,
        "SCALE_FORMAT": "ue8m0"
      },
      "target": "sm_90a"
    },
    {
      "kernel": "fill",
      "parameters": {
        "IS_ON": true,
        "VALUE": 2.0
      },
      "target": "sm_90a",
      "template": "fill-b14239fcb2d81b01"
    }
  ],
  "templates": {
    "fill-b14239fcb2d81b01": {
      "file": {
        "name": "fill.cu",
        "text": "#include \"warpkiln-header-0\"\nextern \"C\" __global__ void fill(float* out) { *out = VALUE; }\n"
      },
      "headers": [
        {
          "name": "latin1.cuh",
          "text": [
            47,
            47,
            233,
            10
          ]
        }
      ],
      "kernel": "fill"
    }
  }
}
)json";

}  // namespace warpkiln::testing
