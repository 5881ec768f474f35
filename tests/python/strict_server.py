"""strict_server.py CONFIG TP EP: runs a model's layers at every token count, and reports."""

import json
import sys

import torch
from reference import attention, dequantize, error, layer, randn, random_weights

import warpkiln as wk

MOST_TOKENS = 16384
CHECKED = [1, 2, 3, 17, 100, 777, 5000]

torch.manual_seed(0)
model = wk.load_model(sys.argv[1], tp=int(sys.argv[2]), ep=int(sys.argv[3]))
loaded_at_start = wk.counters().disk_hits

h, d, experts = model.h, model.d, model.experts
weights = random_weights(torch, experts, 2 * d, h), random_weights(torch, experts, h, d)
x = randn(torch, MOST_TOKENS, h) / 4
gates, ids = torch.rand(MOST_TOKENS, experts, device="cuda").topk(model.top_k)
q, k, v = (randn(torch, 1, MOST_TOKENS, 1, model.head_dim) / 4 for _ in range(3))
out = torch.empty_like(x)


def routed(tokens, ids=ids, layout=None):
    given = x[:tokens] if layout is None else wk.quantize(x[:tokens], scale_layout=layout)
    return wk.fused_moe(given, *weights, gates[:tokens], ids[:tokens], out=out[:tokens])


def masked(tokens, ids=ids):
    recv_x, masked_m, places = wk.dispatch(x[:tokens], ids[:tokens], experts)
    y = wk.masked_moe(recv_x, *weights, masked_m, expected_m=tokens * model.top_k // experts + 1)
    return wk.combine(y, gates[:tokens], places)


def attend(tokens):
    return wk.attention(q[:, :tokens], k[:, :tokens], v[:, :tokens], causal=True)


# Downwards, so that the allocator can use its blocks again.
for tokens in range(MOST_TOKENS, 0, -1):
    routed(tokens)
    masked(tokens)
    attend(tokens)

layer_errors, attention_errors = [], []
for tokens in CHECKED:
    rows = dequantize(torch, *wk.quantize(x[:tokens]))
    expected = layer(torch, rows, weights, gates[:tokens], ids[:tokens], float("inf"))
    for typed in (ids, ids.int()):
        for layout in (None, "col_major", "row_major"):
            layer_errors.append(error(routed(tokens, typed, layout), expected))
        layer_errors.append(error(masked(tokens, typed), expected))
    expected = attention(torch, q[:, :tokens], k[:, :tokens], v[:, :tokens], causal=True)[0]
    attention_errors.append(error(attend(tokens), expected))

report = {
    "loaded_at_start": loaded_at_start,
    "worst_layer_error": torch.tensor(layer_errors).max().item(),
    "worst_attention_error": torch.tensor(attention_errors).max().item(),
}
print(json.dumps(report | wk.counters()._asdict()))
