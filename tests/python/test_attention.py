from itertools import pairwise

import pytest
from reference import attention, error, int32

pytestmark = pytest.mark.usefixtures("needs_hopper")


def normal(torch, *shape):
    return torch.randn(*shape, device="cuda").bfloat16()


def inputs(torch, queries=200, keys=300, d=128, batch=(2,)):
    return [normal(torch, *batch, *shape, d) for shape in ((queries, 8), (keys, 4), (keys, 4))]


@pytest.mark.parametrize("d", [64, 128, 256])
@pytest.mark.parametrize("causal", [False, True])
def test_against_fp64_with_biased_keys(wk, torch, d, causal):
    q, k, v = inputs(torch, d=d)
    k += 3 * normal(torch, d)
    out, lse = wk.attention(q, k, v, causal, return_lse=True)
    expected, expected_lse = attention(torch, q, k, v, causal)
    assert error(out, expected) < 0.056
    assert (lse - expected_lse).abs().max() < 0.1
    assert torch.equal(out, wk.attention(q, k, v, causal))
    for v_layout in ("plain", "permuted"):
        qkv = wk.quantize_qkv(q, k, v, v_layout=v_layout)
        apart, apart_lse = wk.attention_fp8(*qkv, causal=causal, return_lse=True)
        assert error(apart, out.double()) < 0.002
        assert torch.allclose(apart_lse, lse, atol=1e-3)


def test_a_softmax_scale(wk, torch):
    q, k, v = inputs(torch)
    for scale in (0, 0.02):
        expected, _ = attention(torch, q, k, v, scale=scale)
        assert error(wk.attention(q, k, v, softmax_scale=scale), expected) < 0.056


def test_strides_are_honoured(wk, torch):
    q, k, v = normal(torch, 2, 150, 12, 64).split([8, 2, 2], dim=2)
    heads_first = q.transpose(1, 2).contiguous().transpose(1, 2)
    expected = wk.attention(q.contiguous(), k.contiguous(), v.contiguous())
    assert torch.equal(wk.attention(q, k, v), expected)
    assert wk.attention(heads_first, k, v, out=heads_first) is heads_first
    assert torch.equal(heads_first, expected)
    shared = k[:1].expand_as(k)
    assert torch.equal(wk.attention(q, shared, v), wk.attention(q, shared.contiguous(), v))


def test_offsets_past_two_to_the_31(wk, torch):
    q, k, v = inputs(torch, 100, 100)
    far = torch.empty(2, 2**31 + 2**20, dtype=torch.bfloat16, device="cuda")
    spread = far[:, : q[0].numel()].view_as(q).copy_(q)
    assert torch.equal(wk.attention(spread, k, v, out=spread), wk.attention(q, k, v))


def test_packed_sequences_equal_separate_calls(wk, torch):
    starts_q, starts_k = [0, 130, 130, 135, 400], [0, 130, 140, 143, 500]
    q, k, v = inputs(torch, 400, 500, batch=())
    packed = {"cu_seqlens_q": int32(torch, starts_q), "cu_seqlens_k": int32(torch, starts_k)}
    out, lse = wk.attention_varlen(q, k, v, **packed, causal=True, return_lse=True)
    for (a, b), (c, d) in zip(pairwise(starts_q), pairwise(starts_k), strict=True):
        alone = wk.attention(q[None, a:b], k[None, c:d], v[None, c:d], True, return_lse=True)
        assert torch.equal(out[a:b], alone[0][0])
        assert torch.equal(lse[:, a:b], alone[1][0])
    qkv = wk.quantize_qkv(q, k, v, **packed)
    assert torch.equal(wk.attention_fp8(*qkv, **packed, causal=True), out)


def test_a_callers_own_fp8_with_nan_past_the_end(wk, torch):
    q, k, v = (x.float() for x in inputs(torch, keys=203))
    scales = [x.abs().max() / torch.tensor(448.0, device="cuda") for x in (q, k, v)]
    codes = [(x / s).to(torch.float8_e4m3fn) for x, s in zip((q, k, v), scales, strict=True)]
    transposed = torch.full((2, 4, 128, 256), torch.nan, device="cuda").to(torch.float8_e4m3fn)
    transposed[..., :203] = codes[2].permute(0, 2, 3, 1)
    expected, _ = attention(torch, *(x.float() * s for x, s in zip(codes, scales, strict=True)))
    for values in (transposed, transposed[..., :203]):
        out = wk.attention_fp8(
            (codes[0], scales[0]),
            (codes[1], scales[1].expand(2, 4)),
            (values, scales[2][None]),
            "plain",
        )
        assert error(out, expected) < 0.033

    recipe = {"center_keys": False, "rotate": False, "find_sinks": False, "v_layout": "plain"}
    qkv = wk.quantize_qkv(q.bfloat16(), k.bfloat16(), v.bfloat16(), per_tensor=True, **recipe)
    assert [float(pair[1]) for pair in qkv[:3]] == pytest.approx([float(s) for s in scales])
    assert torch.equal(wk.attention_fp8(*qkv), out)


def test_in_a_graph_and_under_torch_compile(wk, torch):
    def both(q, k, v):
        apart = wk.attention_fp8(*wk.quantize_qkv(q, k, v), causal=True, return_lse=True)
        return *wk.attention(q, k, v, True, return_lse=True), *apart

    compiled = torch.compile(both, fullgraph=True, dynamic=True)
    for tokens in (70, 2100):
        args = inputs(torch, tokens, tokens + 9)
        assert all(map(torch.equal, compiled(*args), both(*args)))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = both(*args)
    args[1].normal_()
    graph.replay()
    assert all(map(torch.equal, results, both(*args)))


def test_empty_inputs_succeed(wk, torch):
    assert wk.attention(*inputs(torch, queries=0)).shape == (2, 0, 8, 128)
    assert wk.attention(*inputs(torch, batch=(0,))).shape == (0, 200, 8, 128)
    assert not wk.attention(*inputs(torch, keys=0)).any()


def test_bad_arguments_are_refused_by_name(wk, torch):
    q, k, v = inputs(torch)
    qkv, starts = wk.quantize_qkv(q, k, v), int32(torch, [0, 200])
    small = torch.empty(100, dtype=torch.uint8, device="cuda")
    for message, call in {
        "q has shape .* HEAD_DIM is 96": lambda: wk.attention(*inputs(torch, d=96)),
        "k has shape .* divide the 8 of q": lambda: wk.attention(q, k[:, :, :3], v[:, :, :3]),
        "k has shape .* divide the 2 of q": lambda: wk.attention(q[:, :, :2], k, v),
        r"q has shape .* \[batch, tokens": lambda: wk.attention(q[0], k, v),
        "v has strides": lambda: wk.attention(q, k, v.mT.contiguous().mT),
        "q is fp16": lambda: wk.attention(q.half(), k, v),
        "k is in host memory": lambda: wk.attention(q, k.cpu(), v),
        "v is None": lambda: wk.attention(q, k, None),
        "softmax_scale is nan": lambda: wk.attention(q, k, v, softmax_scale=torch.nan),
        "workspace has shape": lambda: wk.attention(q, k, v, workspace=small),
        "out must be a pair": lambda: wk.attention(q, k, v, return_lse=True, out=q),
        "cu_seqlens_k is None": lambda: wk.attention_varlen(q[0], k[0], v[0], starts, None),
        "cu_seqlens_q is int64": lambda: wk.attention_varlen(
            q[0], k[0], v[0], starts.long(), starts
        ),
        "bad v_layout": lambda: wk.attention_fp8(*qkv[:3], "sideways"),
        "v must be a pair": lambda: wk.attention_fp8(qkv.q, qkv.k, qkv.v[0], "plain"),
        "v has shape": lambda: wk.attention_fp8(qkv.q, qkv.k, qkv.k, "plain"),
        "sinks must be": lambda: wk.attention_fp8(*qkv._replace(sinks=qkv.sinks[0])),
        "out must be an Fp8Qkv": lambda: wk.quantize_qkv(q, k, v, out=qkv[:3]),
    }.items():
        with pytest.raises(wk.InvalidArgument, match=message):
            call()
