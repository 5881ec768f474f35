"""The masked GEMM and expert layer against DeepGEMM, as of sgl-deep-gemm 0.1.4."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import warpkiln as wk
from contest import Contender, Contest, Inputs
from gemm_inputs import LIMIT, Call, GemmInputs, Shape


def warpkiln() -> Contender:
    def launch(c: Call) -> object:
        if c.w2 is None:
            return wk.masked_gemm(c.x, c.w1, c.masked_m, c.expected_m, out=c.out)
        return wk.masked_moe(
            c.x,
            c.w1,
            c.w2,
            c.masked_m,
            LIMIT,
            expected_m=c.expected_m,
            out=c.out,
            workspace=c.workspace,
        )

    return Contender("warpkiln", launch)


def chain(name: str, gemm: Callable[..., object]) -> Contender:
    """The layer's activation is warpkiln's, as no peer's is clearly faster."""

    def launch(c: Call) -> None:
        gemm(c.x, c.w1, c.out if c.w2 is None else c.gateup, c.masked_m, c.expected_m)
        if c.w2 is not None:
            wk.silu_mul_quant(c.gateup, c.masked_m, LIMIT, out=c.between)
            gemm(c.between, c.w2, c.out, c.masked_m, c.expected_m)

    return Contender(name, launch)


def unfused() -> Contender:
    return chain(
        "warpkiln, unfused", lambda a, w, out, *counts: wk.masked_gemm(a, w, *counts, out=out)
    )


def deep_gemm() -> Contender:
    library = import_module("deep_gemm")
    library.set_pdl(True)
    return chain("DeepGEMM", library.fp8_m_grouped_gemm_nt_masked)


def cases(loads: list[tuple[Shape, int, str]]) -> dict[str, Callable[[wk.Timer], Inputs]]:
    return {
        f"{shape.name}, E = {shape.experts}, {rows} rows"
        + (f", {twist}" if twist else ""): partial(GemmInputs, shape, rows, twist)
        for shape, rows, twist in loads
    }


FLASH_64 = Shape("V4-Flash", 64, 4096, 4096, 2048)
FLASH_32 = Shape("V4-Flash", 32, 4096, 4096, 2048)
V3 = Shape("V3", 32, 7168, 4096, 2048)
QWEN = Shape("Qwen3-30B", 32, 2048, 1536, 768)
MIXTRAL = Shape("Mixtral", 4, 4096, 28672, 14336)
SQUARE = Shape("4096 x 4096", 64, 4096, 4096)

CONTESTS = [
    Contest(
        "layer",
        "masked_moe",
        cases(
            [(shape, rows, "") for shape in (FLASH_64, FLASH_32, V3) for rows in (48, 384, 6144)]
        ),
        [warpkiln, unfused, deep_gemm],
    ),
    Contest(
        "layer-extremes",
        "masked_moe, other loads",
        cases(
            [
                (FLASH_64, 2, ""),
                (FLASH_64, 6144, "Zipf"),
                (FLASH_64, 6144, "hint 1"),
                (FLASH_32, 9600, ""),
                (FLASH_32, 65536, ""),
                (QWEN, 100, ""),
                (QWEN, 5000, ""),
                (MIXTRAL, 3000, ""),
            ]
        ),
        [warpkiln, deep_gemm],
    ),
    Contest(
        "gemm",
        "masked_gemm",
        cases([(SQUARE, rows, "") for rows in (48, 384, 6144, 32768)]),
        [warpkiln, deep_gemm],
    ),
]
