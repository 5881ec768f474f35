import pytest
from reference import dequantize, error, int32, layer, randn, random_weights

pytestmark = pytest.mark.usefixtures("needs_hopper")

EXPERTS, H, D, TOP_K = 16, 512, 384, 3


@pytest.fixture
def weights(torch):
    return random_weights(torch, EXPERTS, 2 * D, H), random_weights(torch, EXPERTS, H, D)


def routing(torch, tokens, experts=EXPERTS):
    return torch.rand(tokens, experts, device="cuda").topk(TOP_K)


def separately(wk, x, w13, w2, topk_weights, topk_ids):
    tables = wk.moe_align_block_size(topk_ids, 16, EXPERTS)
    gateup = wk.sorted_gemm(wk.quantize(x), w13, *tables, 16, top_k=TOP_K)
    return wk.sorted_gemm(wk.silu_mul_quant(gateup), w2, *tables, 16, topk_weights=topk_weights)


def test_the_documented_example_of_the_sort(wk, torch):
    ids = int32(torch, [[2, 0], [0, 3], [2, 3]])
    sorted_ids, expert_ids, used = wk.moe_align_block_size(ids, 4, 4)
    assert sorted_ids.tolist() == [1, 2, 6, 6, 0, 4, 6, 6, 3, 5, 6, 6, 6, 6, 6, 6]
    assert (expert_ids.tolist(), used.tolist()) == ([0, 2, 3, -1], [12])
    mapped = wk.moe_align_block_size(ids.long(), 4, 4, int32(torch, [-1, -1, 1, 0]))
    assert mapped[0][:8].tolist() == [3, 5, 6, 6, 0, 4, 6, 6]
    assert (mapped[1].tolist(), mapped[2].tolist()) == ([0, 1, -1, -1], [8])


@pytest.mark.parametrize("tokens", [0, 1, 7, 5000])
def test_the_sort_is_stable_and_its_tables_are_as_long_as_they_must_be(wk, torch, tokens):
    ids = routing(torch, tokens)[1]
    tables = wk.moe_align_block_size(ids, 48, EXPERTS)
    assert torch.equal(tables[0][tables[0] < ids.numel()], ids.flatten().argsort(stable=True).int())
    if tokens > 0:
        with pytest.raises(wk.InvalidArgument, match=f"at least {len(tables[0])} values"):
            wk.moe_align_block_size(ids, 48, EXPERTS, out=(tables[0][:-1], *tables[1:]))


@pytest.mark.parametrize("tokens", [2, 333])
def test_the_layer_with_a_map_and_a_limit(wk, torch, weights, tokens):
    x, (topk_weights, ids) = randn(torch, tokens, H), routing(torch, tokens, 2 * EXPERTS)
    ids[:, 0] = 3
    expert_map = int32(torch, [id // 2 if id % 2 else -1 for id in range(2 * EXPERTS)])
    rows = dequantize(torch, *wk.quantize(x))
    expected = layer(torch, rows, weights, topk_weights, expert_map[ids], 10)

    def run(x, **keywords):
        return wk.fused_moe(x, *weights, topk_weights, ids, 10.0, expert_map=expert_map, **keywords)

    y = run(x)
    assert error(y, expected) < 0.025
    assert torch.equal(run(wk.quantize(x)), y)
    assert torch.equal(run(wk.quantize(x, scale_layout="row_major")), y)
    assert run(x, out=x) is x
    assert torch.equal(x, y)


def test_the_separate_operators_make_the_layer_and_dropped_rows_are_zero(wk, torch, weights):
    x, (topk_weights, ids) = randn(torch, 200, H), routing(torch, 200)
    ids[5] = -1
    ids[6, 0] = EXPERTS
    rows = separately(wk, x, *weights, topk_weights, ids).view(200, TOP_K, H)
    assert not rows[5].any()
    assert not rows[6, 0].any()
    assert error(wk.fused_moe(x, *weights, topk_weights, ids), rows.double().sum(1)) < 0.004


def test_the_layer_in_a_graph_and_under_torch_compile(wk, torch, weights):
    def both(*args):
        return wk.fused_moe(*args), separately(wk, *args)

    compiled = torch.compile(both, fullgraph=True, dynamic=True)
    for tokens in (2, 70, 3000):
        args = (randn(torch, tokens, H), *weights, *routing(torch, tokens))
        assert all(map(torch.equal, compiled(*args), both(*args)))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = both(*args)
    args[-1].copy_(routing(torch, 3000)[1])
    graph.replay()
    assert all(map(torch.equal, results, both(*args)))


def test_no_tokens_succeed(wk, torch, weights):
    args = (randn(torch, 0, H), *weights, *routing(torch, 0))
    assert wk.fused_moe(*args).shape == separately(wk, *args).shape == (0, H)


def test_bad_arguments_are_refused_by_name(wk, torch, weights):
    w13, w2 = weights
    x, (topk_weights, ids) = randn(torch, 50, H), routing(torch, 50)
    needed = wk.fused_moe_workspace_bytes(50, TOP_K, EXPERTS, H, D)
    workspace = torch.empty(needed, dtype=torch.uint8, device="cuda")
    good = {"x": x, "w13": w13, "w2": w2, "topk_weights": topk_weights, "topk_ids": ids}
    wk.fused_moe(**good, workspace=workspace)
    for message, bad in {
        f"at least {needed} bytes": {"workspace": workspace[:-1]},
        "w2 has shape .* D is 192": {"w2": (w2[0][:, :, :192], w2[1])},
        "w13 must be a pair": {"w13": w13[0]},
        "x is fp16": {"x": x.half()},
        "x is fp8, but must be bf16": {"x": wk.quantize(x)[0]},
        "x has shape .* 2 dimensions": {"x": x[None]},
        "x has strides": {"x": x.T.contiguous().T},
        "topk_ids is in host memory": {"topk_ids": ids.cpu()},
        "topk_ids has shape .* TOP_K is 27": {"topk_ids": ids.repeat(1, 9)},
        "topk_weights is bf16": {"topk_weights": topk_weights.bfloat16()},
        "expert_map is int64": {"expert_map": torch.arange(EXPERTS, device="cuda")},
        "bad scale_format": {"scale_format": "fp16"},
    }.items():
        with pytest.raises(wk.InvalidArgument, match=message):
            wk.fused_moe(**good | bad)

    a, tables = wk.quantize(x), wk.moe_align_block_size(ids, 4, EXPERTS)
    for message, call in {
        "block_size is 257": lambda: wk.moe_align_block_size(ids, 257, EXPERTS),
        "num_experts is 4097": lambda: wk.moe_align_block_size(ids, 4, 4097),
        "num_experts is a str": lambda: wk.moe_align_block_size(ids, 4, "4"),
        "topk_ids is fp32": lambda: wk.moe_align_block_size(topk_weights, 4, EXPERTS),
        "out must be": lambda: wk.moe_align_block_size(ids, 4, EXPERTS, out=tables[0]),
        "top_k is 0": lambda: wk.sorted_gemm(a, w13, *tables, 4, top_k=0),
        "each of the 50 pairs": lambda: wk.sorted_gemm(a, w13, *tables, 4, 1, topk_weights),
        "sorted_token_ids is int64": lambda: wk.sorted_gemm(a, w13, ids[0], *tables[1:], 4),
    }.items():
        with pytest.raises(wk.InvalidArgument, match=message):
            call()
