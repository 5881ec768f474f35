"""An expert layer across GPUs, each of which holds some of the experts and some of the tokens.

torchrun --nproc-per-node 2 docs/examples/expert_parallel.py
"""

import argparse
import os

import torch
import torch.distributed as dist

import warpkiln as wk

Fp8 = tuple[torch.Tensor, torch.Tensor]


def gathered(part: torch.Tensor) -> torch.Tensor:
    whole = part.new_empty(dist.get_world_size() * len(part), *part.shape[1:])
    dist.all_gather_into_tensor(whole, part.contiguous())
    return whole


def expert_parallel_moe(
    x: torch.Tensor, w13: Fp8, w2: Fp8, topk_weights: torch.Tensor, topk_ids: torch.Tensor
) -> torch.Tensor:
    """The weights are this rank's experts. All ranks bring as many tokens: pad with ids of -1."""
    experts = len(w2[0])
    first = dist.get_rank() * experts
    recv_x, masked_m, places = wk.dispatch(gathered(x), gathered(topk_ids), experts, first)
    y = wk.masked_moe(recv_x, w13, w2, masked_m)
    # Every token's sum over this rank's experts. Each rank then adds those up for its own tokens.
    partial = wk.combine(y, gathered(topk_weights), places).float()
    out = partial.new_empty(x.shape)
    dist.reduce_scatter_tensor(out, partial)
    return out.bfloat16()


def random_weights(experts: int, n: int, k: int) -> Fp8:
    values = (64 * torch.randn(experts, n, k, device="cuda")).to(torch.float8_e4m3fn)
    return values, (0.5 + torch.rand(experts, n // 128, k // 128, device="cuda")) / 64 / k**0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="nccl", help="gloo lets ranks share a GPU")
    backend = parser.parse_args().backend
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group(backend)
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # Every rank draws the whole problem, so that it can check its share against one GPU's result.
    torch.manual_seed(0)
    tokens, experts, top_k, h, d = 96 * ranks, 8 * ranks, 4, 2048, 768
    w13, w2 = random_weights(experts, 2 * d, h), random_weights(experts, h, d)
    x = torch.randn(tokens, h, device="cuda").bfloat16()
    topk_weights, topk_ids = torch.randn(tokens, experts, device="cuda").softmax(-1).topk(top_k)

    def mine(whole: torch.Tensor) -> torch.Tensor:
        return whole.chunk(ranks)[rank]

    my_w13, my_w2 = ((mine(values), mine(scales)) for values, scales in (w13, w2))
    out = expert_parallel_moe(mine(x), my_w13, my_w2, mine(topk_weights), mine(topk_ids))
    expected = mine(wk.fused_moe(x, w13, w2, topk_weights, topk_ids)).float()
    error = (out - expected).norm() / expected.norm()
    print(f"rank {rank}: relative L2 of {error:.5f} from one GPU's result\n", end="")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
