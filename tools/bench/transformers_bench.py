"""Times Qwen3-30B-A3B with random weights in transformers, as it is and with warpkiln.

The experts are FP8, and everything else is bf16. transformers' FP8 kernels need `kernels`.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import FineGrainedFP8Config, Qwen3MoeConfig, Qwen3MoeForCausalLM, StaticCache
from transformers.integrations.finegrained_fp8 import replace_with_fp8_linear

from warpkiln.transformers import enable

Step = Callable[[], object]
CONTEXT = 512
VOCABULARY = 151936


def random_model(layers: int) -> Any:
    config = Qwen3MoeConfig(
        vocab_size=VOCABULARY,
        hidden_size=2048,
        moe_intermediate_size=768,
        num_experts=128,
        num_experts_per_tok=8,
        norm_topk_prob=True,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=4,
        head_dim=128,
    )
    with torch.device("meta"):
        model = Qwen3MoeForCausalLM(config).bfloat16()
    replace_with_fp8_linear(model, [r".*self_attn", "lm_head"], FineGrainedFP8Config())
    model.to_empty(device="cuda")
    model.model.rotary_emb = type(model.model.rotary_emb)(config).to("cuda")
    # Layers add little to a token, so that tokens stay unlike each other and routing stays even.
    for name, weight in model.named_parameters():
        if "norm" in name or "scale_inv" in name:
            weight.fill_(1.0 if "norm" in name else 0.01)
        else:
            spread = 1.0 if "experts" in name or "embed" in name else 0.005
            weight.copy_(torch.empty_like(weight, dtype=torch.bfloat16).normal_(0, spread))
    return model.eval()


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(VOCABULARY, (batch, length), device="cuda")


def prefill(model: Any, length: int) -> Step:
    prompt = tokens(1, length)
    return lambda: model(prompt, logits_to_keep=1)


def decode(model: Any, batch: int, *, is_graph: bool) -> Step:
    cache = StaticCache(model.config, max_cache_len=CONTEXT + 64)
    token = tokens(batch, 1)
    # batched_mm is no use for filling the cache.
    experts = model.get_experts_implementation()
    model.set_experts_implementation("warpkiln")
    model(tokens(batch, CONTEXT), past_key_values=cache, logits_to_keep=1)
    model.set_experts_implementation(experts)

    step = partial(model, token, past_key_values=cache)
    if not is_graph:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return lambda: (graph.replay(), step)  # The step keeps the graph's tensors alive.


def milliseconds(step: Step, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def compare(model: Any, case: str, own: str, prepare: Callable[[], Step], repeats: int) -> None:
    """`own` is the experts' implementation that generate() would choose."""
    model.set_attn_implementation("sdpa")
    model.set_experts_implementation(own)
    times = [milliseconds(prepare(), repeats)]
    for attention in (False, True):
        enable(model, attention=attention)
        times.append(milliseconds(prepare(), repeats))
    print(f"| {case} | {' | '.join(f'{each:.1f}' for each in times)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=48)
    parser.add_argument("--prefill", type=int, nargs="*", default=[512, 4096, 16384])
    parser.add_argument("--decode", type=int, nargs="*", default=[1, 32], help="batch sizes")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = random_model(options.layers)

    print(f"{torch.cuda.get_device_name()}, {options.layers} layers, in ms\n")
    print("| Case | transformers | warpkiln's experts | And attention |\n|---|---|---|---|")
    for length in options.prefill:
        compare(model, f"Prefill of {length}", "grouped_mm", partial(prefill, model, length), 3)
    for is_graph in (False, True):
        for batch in options.decode:
            case = f"Decode step, batch of {batch}{', CUDA graph' if is_graph else ''}"
            compare(model, case, "batched_mm", partial(decode, model, batch, is_graph=is_graph), 9)


if __name__ == "__main__":
    main()
