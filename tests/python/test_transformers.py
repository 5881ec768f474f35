"""A Qwen3-MoE on warpkiln against transformers' own paths, by logits."""

import collections

import pytest
from qwen_checkpoint import LAYERS, VOCABULARY, write_checkpoint

pytestmark = pytest.mark.usefixtures("needs_hopper")

#: FP8 activations put a layer's experts about 4.5% off, and attention 5%. Both are a part of what
#: the logits are made from.
TOLERANCE = 0.05
MIN_QUERIES = 16


@pytest.fixture
def transformers(torch):
    module = pytest.importorskip("transformers", minversion="5.17")
    pytest.importorskip("accelerate")
    with torch.no_grad():
        yield module


@pytest.fixture
def enable(wk, transformers):
    from warpkiln.transformers import enable

    return enable


@pytest.fixture
def calls(wk, monkeypatch):
    """Counts the calls of the two operators that return."""
    counted = collections.Counter()

    def spy_on(name):
        operator = getattr(wk, name)

        def spy(*args, **keywords):
            result = operator(*args, **keywords)
            counted[name] += 1
            return result

        monkeypatch.setattr(wk, name, spy)

    spy_on("fused_moe")
    spy_on("attention")
    return counted


@pytest.fixture
def load(torch, transformers, tmp_path):
    """With `dequantize`, the weights become bf16, which needs no FP8 kernel."""
    write_checkpoint(torch, tmp_path)

    def loaded(*, dequantize=False, **settings):
        config = transformers.AutoConfig.from_pretrained(tmp_path, **settings)
        config.quantization_config["dequantize"] = dequantize
        return transformers.AutoModelForCausalLM.from_pretrained(
            tmp_path, config=config, device_map="cuda"
        )

    return loaded


@pytest.fixture
def pair(load, enable):
    """Makes (a model on warpkiln, the same one in bf16)."""

    def made(**settings):
        ours = load(**settings)
        assert enable(ours, min_queries=MIN_QUERIES) == (LAYERS, True)
        return ours, load(dequantize=True, **settings)

    return made


def prompt(torch, batch, length):
    return torch.randint(VOCABULARY, (batch, length), device="cuda")


def distance(logits, expected):
    """Of the median token, because noise sends a few tokens to other experts."""
    assert logits.isfinite().all()
    errors = (logits.float() - expected.float()).norm(dim=-1) / expected.float().norm(dim=-1)
    return float(errors.median())


@pytest.mark.parametrize(("batch", "length"), [(1, 333), (3, 40)])
def test_prefill(torch, pair, calls, batch, length):
    ours, theirs = pair()
    ids = prompt(torch, batch, length)
    expected = theirs(ids).logits
    assert distance(ours(ids).logits, expected) < TOLERANCE
    assert calls == {"fused_moe": LAYERS, "attention": LAYERS}

    # The tolerance would not hide a part that did nothing.
    for part in ("self_attn.o_proj.weight", "mlp.experts.down_proj"):
        weight = theirs.get_parameter(f"model.layers.1.{part}")
        kept = weight.clone()
        weight.zero_()
        assert distance(theirs(ids).logits, expected) > 2 * TOLERANCE
        weight.copy_(kept)


def test_it_is_as_near_to_bf16_as_transformers_fp8_kernels(torch, load, enable, tmp_path):
    from transformers.integrations.finegrained_fp8 import load_finegrained_fp8_kernel

    try:
        load_finegrained_fp8_kernel()
    except ImportError:
        pytest.skip("needs transformers' FP8 kernels")
    write_checkpoint(torch, tmp_path, has_fp8_projections=True)
    model, ids = load(), prompt(torch, 2, 256)
    expected, theirs = load(dequantize=True)(ids).logits, model(ids).logits
    enable(model, attention=False)
    ours = model(ids).logits
    assert 0 < distance(ours, theirs) < distance(theirs, expected)
    assert distance(ours, expected) < 1.1 * distance(theirs, expected)


@pytest.mark.parametrize("is_static", [False, True])
def test_decode_steps_keep_the_models_attention(torch, transformers, pair, calls, is_static):
    ids = prompt(torch, 2, 72)

    def steps(model):
        static = transformers.StaticCache(model.config, max_cache_len=128)
        cache = static if is_static else transformers.DynamicCache(config=model.config)
        parts = [ids[:, :64], *ids[:, 64:].split(1, dim=1)]
        first, *rest = (model(part, past_key_values=cache).logits for part in parts)
        return first, torch.cat(rest, dim=1)

    for logits, expected in zip(*map(steps, pair()), strict=True):
        assert distance(logits, expected) < TOLERANCE
    assert calls == {"fused_moe": 9 * LAYERS, "attention": LAYERS}


def test_a_chunk_sees_the_cached_keys(torch, pair, calls):
    ours, theirs = pair()
    ids = prompt(torch, 2, 90)
    cache = ours(ids[:, :50]).past_key_values
    logits = ours(ids[:, 50:], attention_mask=torch.ones_like(ids), past_key_values=cache).logits
    assert distance(logits, theirs(ids).logits[:, 50:]) < TOLERANCE
    assert calls["attention"] == 2 * LAYERS


def test_generate_runs_with_the_default_threshold(torch, load, enable, calls):
    model = load()
    enable(model)
    for length in (4095, 4096):
        assert calls["attention"] == 0
        ids = model.generate(prompt(torch, 1, length), max_new_tokens=3, do_sample=False)
        assert ids.shape == (1, length + 3)
    assert calls == {"fused_moe": 6 * LAYERS, "attention": LAYERS}


def test_the_model_compiles_without_a_graph_break(torch, load, enable):
    model, ids = load(), prompt(torch, 1, 64)
    enable(model, min_queries=MIN_QUERIES)
    called = collections.Counter()

    def backend(graph, _):
        called.update(str(node.target) for node in graph.graph.nodes)
        return graph

    compiled = torch.compile(model, backend=backend, fullgraph=True)
    logits = compiled(ids).logits
    assert called["warpkiln.fused_moe"] == called["warpkiln.attention"] == LAYERS
    assert torch.equal(logits, model(ids).logits)


def test_padding_is_not_ignored(torch, pair, calls):
    ours, theirs = pair()
    ids = prompt(torch, 1, 100)
    mask = torch.ones_like(ids)
    mask[:, :60] = 0
    with pytest.warns(RuntimeWarning, match="stays with SDPA.*padding"):
        logits = ours(ids, attention_mask=mask).logits[:, 60:]
    assert distance(logits, theirs(ids, attention_mask=mask).logits[:, 60:]) < TOLERANCE
    assert distance(logits, theirs(ids).logits[:, 60:]) > 2 * TOLERANCE
    assert calls["attention"] == 0


def test_packed_sequences_do_not_see_each_other(torch, pair):
    ours, theirs = pair()
    ids = prompt(torch, 1, 100)
    positions = torch.arange(100, device="cuda")[None] % 50
    with pytest.warns(RuntimeWarning, match="stays with SDPA"):
        logits = ours(ids, position_ids=positions, use_cache=False).logits
    assert distance(logits[:, 50:], theirs(ids[:, 50:]).logits) < TOLERANCE


def test_a_sliding_window_is_not_ignored(torch, pair, load, calls):
    ours, theirs = pair(use_sliding_window=True, sliding_window=32)
    ids = prompt(torch, 1, 200)
    with pytest.warns(RuntimeWarning, match="stays with SDPA.*sliding window"):
        logits = ours(ids).logits
    assert distance(logits, theirs(ids).logits) < TOLERANCE
    assert distance(logits, load(dequantize=True)(ids).logits) > 2 * TOLERANCE
    assert calls["attention"] == 0


def test_experts_that_cannot_run_leave_the_model_as_it_was(wk, load, enable):
    model = load(hidden_act="gelu")
    before = model.get_experts_implementation()
    with pytest.raises(wk.InvalidArgument, match="activation is not silu"):
        enable(model)
    assert model.get_experts_implementation() == before
    assert model.config._attn_implementation == "sdpa"


def test_a_bf16_model_gets_attention_alone(torch, load, enable, calls):
    model, ids = load(dequantize=True), prompt(torch, 1, 64)
    expected = model(ids).logits
    with pytest.warns(RuntimeWarning, match="experts are not FP8"):
        assert enable(model, min_queries=MIN_QUERIES) == (0, True)
    assert 0 < distance(model(ids).logits, expected) < TOLERANCE
    assert calls == {"attention": LAYERS}
