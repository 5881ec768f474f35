import pytest
from reference import dense, dequantize, error, int32, layer, randn, random_weights

pytestmark = pytest.mark.usefixtures("needs_hopper")

EXPERTS, H, D = 4, 512, 384


def routing(torch, tokens):
    weights, ids = torch.rand(tokens, 2 * EXPERTS, device="cuda").topk(3)
    return weights, ids


@pytest.fixture
def weights(torch):
    return random_weights(torch, EXPERTS, 2 * D, H), random_weights(torch, EXPERTS, H, D)


@pytest.mark.parametrize("layout", ["row_major", "col_major", "packed"])
@pytest.mark.parametrize("capacity", [1, 150])
def test_masked_gemm_reads_each_layout_and_writes_only_real_rows(
    wk, torch, weights, layout, capacity
):
    counts = int32(torch, [capacity, 0, 1, capacity // 2])
    a = wk.quantize(
        randn(torch, EXPERTS, capacity, H), counts, scale_format="ue8m0", scale_layout=layout
    )
    out = torch.full((EXPERTS, capacity, 2 * D), 7, dtype=torch.bfloat16, device="cuda")
    assert wk.masked_gemm(a, weights[0], counts, expected_m=3, out=out) is out
    is_real = torch.arange(capacity, device="cuda") < counts[:, None]
    expected = dequantize(torch, *a).double() @ dense(torch, weights[0]).mT
    assert error(out[is_real], expected[is_real]) < 0.003
    assert (out[~is_real] == 7).all()
    assert torch.equal(wk.masked_gemm(a, weights[0], counts)[is_real], out[is_real])


def test_contiguous_gemm_skips_the_padding_between_experts(wk, torch, weights):
    a = wk.quantize(randn(torch, 200, H))
    out = torch.zeros(200, 2 * D, dtype=torch.bfloat16, device="cuda")
    wk.contiguous_gemm(a, weights[0], int32(torch, [5, 64, 130, 195]), alignment=64, out=out)
    expected = torch.zeros_like(out, dtype=torch.double)
    for expert, rows in [(0, slice(0, 5)), (2, slice(64, 130)), (3, slice(192, 195))]:
        expected[rows] = dequantize(torch, *a)[rows].double() @ dense(torch, weights[0])[expert].T
    assert error(out, expected) < 0.003


def run_layer(wk, x, topk_weights, topk_ids, w13, w2):
    recv_x, masked_m, places = wk.dispatch(x, topk_ids, EXPERTS, first_expert=2)
    return wk.combine(wk.masked_moe(recv_x, w13, w2, masked_m, limit=10.0), topk_weights, places)


def test_the_layer_from_tokens_to_tokens(wk, torch, weights):
    x = randn(torch, 333, H)
    topk_weights, topk_ids = routing(torch, 333)
    rows = dequantize(torch, *wk.quantize(x))
    expected = layer(torch, rows, weights, topk_weights, topk_ids - 2, 10)
    assert error(run_layer(wk, x, topk_weights, topk_ids, *weights), expected) < 0.025


def test_dispatch_of_the_documented_example(wk, torch):
    ids = int32(torch, [[0, 2], [1, 0], [2, 3], [0, 3], [1, 0]])
    x = randn(torch, 5, 128)
    (q, _), masked_m, places = wk.dispatch(x, ids, num_experts=2, capacity=8)
    assert masked_m.tolist() == [4, 2]
    assert places.tolist() == [[0, -1], [8, 1], [-1, -1], [2, -1], [9, 3]]
    assert torch.equal(
        q.view(torch.uint8)[0, :4], wk.quantize(x)[0].view(torch.uint8)[[0, 1, 3, 4]]
    )
    assert wk.dispatch(x, ids, num_experts=2, first_expert=2)[1].tolist() == [2, 2]


def test_a_start_up_batch_gives_zeros_and_no_tokens_succeed(wk, torch, weights):
    for tokens in (6, 0):
        topk_weights, topk_ids = routing(torch, tokens)
        y = run_layer(
            wk, randn(torch, tokens, H), topk_weights, torch.full_like(topk_ids, -1), *weights
        )
        assert y.shape == (tokens, H)
        assert not y.any()


def test_the_layer_in_a_graph_and_under_torch_compile(wk, torch, weights):
    compiled = torch.compile(lambda *args: run_layer(wk, *args), fullgraph=True, dynamic=True)
    for tokens in (9, 70):
        args = (randn(torch, tokens, H), *routing(torch, tokens), *weights)
        assert torch.equal(compiled(*args), run_layer(wk, *args))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = run_layer(wk, *args)
    args[2].copy_(routing(torch, 70)[1])
    graph.replay()
    assert torch.equal(y, run_layer(wk, *args))


def test_the_gemms_under_torch_compile(wk, torch, weights):
    def both(x, counts, w):
        flat = wk.contiguous_gemm(wk.quantize(x.flatten(0, 1)), w, counts.cumsum(0).int())
        return flat.view(EXPERTS, 6, -1), wk.masked_gemm(wk.quantize(x, counts), w, counts)

    flat, masked = torch.compile(both, fullgraph=True)(
        randn(torch, EXPERTS, 6, H), int32(torch, [6] * EXPERTS), weights[0]
    )
    assert torch.equal(flat, masked)


def test_bad_arguments_are_refused_by_name(wk, torch, weights):
    w13, w2 = weights
    x, (topk_weights, ids) = randn(torch, 5, H), routing(torch, 5)
    recv_x, counts, places = wk.dispatch(x, ids, EXPERTS)
    needed = wk.masked_moe_workspace_bytes(EXPERTS, 5, D)
    workspace = torch.empty(needed, dtype=torch.uint8, device="cuda")
    y = wk.masked_moe(recv_x, w13, w2, counts, workspace=workspace)
    narrow = (w2[0][:, :, :192], w2[1])
    for message, call in {
        f"at least {needed} bytes": lambda: wk.masked_moe(
            recv_x, w13, w2, counts, workspace=workspace[:-1]
        ),
        "w2 has shape .* D is 192": lambda: wk.masked_moe(recv_x, w13, narrow, counts),
        "w13 has shape": lambda: wk.masked_moe(recv_x, w2, w2, counts),
        "bad scale_format": lambda: wk.masked_moe(recv_x, w13, w2, counts, scale_format="fp16"),
        "a must be a pair": lambda: wk.masked_gemm(recv_x[0], w13, counts),
        "a has shape .* 3 dimensions": lambda: wk.masked_gemm(wk.quantize(x), w13, counts),
        "w has strides": lambda: wk.masked_gemm(
            recv_x, (w13[0].mT.contiguous().mT, w13[1]), counts
        ),
        "masked_m is in host memory": lambda: wk.masked_gemm(recv_x, w13, counts.cpu()),
        "at least the number of tokens": lambda: wk.dispatch(x, ids, EXPERTS, capacity=4),
        "num_experts is -1": lambda: wk.dispatch(x, ids, -1),
        "num_experts is a str": lambda: wk.dispatch(x, ids, "4"),
        "each of num_experts": lambda: wk.dispatch(x, ids, 3, out=(recv_x, counts, places)),
        "topk_ids is fp32": lambda: wk.dispatch(x, topk_weights, EXPERTS),
        "topk_weights is bf16": lambda: wk.combine(y, topk_weights.bfloat16(), places),
    }.items():
        with pytest.raises(wk.InvalidArgument, match=message):
            call()
