"""Plain PyTorch versions of what the operators compute."""


def randn(torch, *shape):
    return (4 * torch.randn(*shape, device="cuda")).bfloat16()


def dequantize(torch, q, scales):
    if scales.dtype == torch.int32:
        exponents = torch.stack([scales >> shift & 255 for shift in (0, 8, 16, 24)], dim=-1)
        scales = torch.exp2(exponents.flatten(-2)[..., : q.shape[-1] // 128] - 127.0)
    return q.float() * scales.repeat_interleave(128, dim=-1)


def activation(torch, gateup, limit=float("inf")):
    gate, up = gateup.float().chunk(2, dim=-1)
    return torch.nn.functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit)


def random_weights(torch, experts, n, k):
    values = (100 * torch.randn(experts, n, k, device="cuda")).clamp(-448, 448)
    scales = (0.5 + torch.rand(experts, n // 128, k // 128, device="cuda")) / 100 / k**0.5
    return values.to(torch.float8_e4m3fn), scales


def dense(torch, weights):
    values, scales = weights
    return dequantize(torch, values, scales.repeat_interleave(128, dim=1)).double()


def error(actual, expected):
    return float((actual.double() - expected).norm() / expected.norm())


def int32(torch, values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def layer(torch, rows, weights, topk_weights, local_ids, limit):
    """In fp64, from dequantised tokens. It rounds GEMM 1 to bf16 and quantises the activations."""
    result = torch.zeros_like(rows, dtype=torch.double)
    for expert, (w13, w2) in enumerate(zip(*(dense(torch, w) for w in weights), strict=True)):
        gateup = (rows.double() @ w13.T).bfloat16()
        groups = activation(torch, gateup, limit).unflatten(-1, (-1, 128))
        scales = groups.abs().amax(-1, keepdim=True) / 448
        between = ((groups / scales).to(torch.float8_e4m3fn).float() * scales).flatten(-2)
        share = (topk_weights * (local_ids == expert)).sum(-1, keepdim=True)
        result += share * (between.double() @ w2.T)
    return result


def attention(torch, q, k, v, causal=False, scale=None):
    """(out, lse) in fp64, for [..., tokens, heads, d]."""
    group = q.shape[-2] // k.shape[-2]
    q, k, v = (x.double().transpose(-2, -3) for x in (q, k, v))
    k, v = (x.repeat_interleave(group, dim=-3) for x in (k, v))
    logits = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if causal:
        hidden = torch.ones_like(logits, dtype=torch.bool).triu(k.shape[-2] - q.shape[-2] + 1)
        logits = logits.masked_fill(hidden, -torch.inf)
    return (logits.softmax(-1).nan_to_num() @ v).transpose(-2, -3), logits.logsumexp(-1)
