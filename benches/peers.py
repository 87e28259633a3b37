"""Time priqa beside its peers on this machine, in alternation, and print the ratios."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
PAIR = [str(ROOT / "examples/query.png"), "-r", str(ROOT / "examples/reference.png")]
PIXELS = np.random.default_rng(0).standard_normal((1, 3, 224, 224), dtype=np.float32)
RUNS = 9
# The published network's attentions: the size's divisor, heads, head width and count.
ATTENTIONS = [(1, 1, 48, 6), (1, 1, 96, 2), (2, 2, 48, 12), (4, 4, 48, 12), (8, 8, 48, 12)]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_ms(work: Callable[[], object]) -> float:
    work()
    return 1000 * statistics.median(seconds(work) for _ in range(RUNS))


def priqa(binary: Path, *arguments: object) -> str:
    return subprocess.run([binary, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def profile(binary: Path, model: Path, threads: int) -> dict[str, float]:
    lines = priqa(binary, "profile", "--format", "jsonl", "--model", model, "--threads", threads, "--runs", RUNS)
    return dict(json.loads(lines.splitlines()[-1]))


def peak_megabytes(binary: Path, *arguments: object) -> float:
    """GNU time starts from a small process; a child of this one would inherit its peak."""
    run = subprocess.run(["time", "-f", "%M", binary, *map(str, arguments)], check=True, capture_output=True, text=True)
    return int(run.stderr.split()[-1]) * 1024 / 1e6


def export_backbone(cache: Path) -> None:
    """Writes f32.onnx and int8.onnx as a user of ONNX Runtime would make them."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import Dinov2Model

    class Tokens(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.backbone = Dinov2Model.from_pretrained("facebook/dinov2-small")

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.backbone(pixels).last_hidden_state

    torch.onnx.export(
        Tokens().eval(), (torch.tensor(PIXELS),), cache / "f32.onnx", input_names=["pixels"], dynamo=False
    )
    quantize_dynamic(cache / "f32.onnx", cache / "int8.onnx", op_types_to_quantize=["MatMul"], per_channel=True)


def onnx_runtime(model: Path, threads: int) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"pixels": PIXELS})


def quantise_for_open_vino(cache: Path) -> None:
    """Writes nncf.xml with OpenVINO's own quantiser, set for a transformer. The calibration does not affect the time."""
    import nncf
    import openvino

    model = openvino.Core().read_model(cache / "f32.onnx")
    quantised = nncf.quantize(model, nncf.Dataset([PIXELS]), subset_size=1, model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(quantised, cache / "nncf.xml", compress_to_fp16=False)


def open_vino(model: Path, threads: int) -> Callable[[], object]:
    """At OpenVINO's own choice of precision, which is bf16 or f16 where the CPU has it."""
    import openvino

    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
    request = compiled.create_infer_request()
    return lambda: request.infer([PIXELS])


def compare_backbones(binary: Path, cache: Path, threads: int, rounds: int, precision: str) -> None:
    packed, model = cache / f"{precision}.priqa", cache / f"{precision}.onnx"
    ort, vino = onnx_runtime(model, threads), open_vino(cache / "nncf.xml" if precision == "int8" else model, threads)
    samples = []
    for _ in range(rounds):
        theirs = median_ms(ort)
        # A peer's idle threads spin for a while, and would take time from the next contender.
        time.sleep(0.3)
        ours = profile(binary, packed, threads)
        backbone, query = ours["backbone_ms"], ours["query_ms"]
        samples.append([backbone, query, theirs, median_ms(vino), backbone / theirs, query / theirs, query / backbone])
        time.sleep(0.3)
    backbone, query, theirs, other, backbone_ratio, query_ratio, growth = np.median(samples, axis=0)
    print(
        f"| {precision} | {threads} | {backbone:.1f} | {query:.1f} | {theirs:.1f} | {other:.1f} "
        f"| {backbone_ratio:.2f} | {query_ratio:.2f} | {growth - 1:.1%} |",
        flush=True,
    )


def compare_rust_runtimes(binary: Path, cache: Path, threads: int) -> None:
    """`rten`, and tract without our operators, on ONNX Runtime's graphs. On the int8 one, that tract takes seconds."""
    peers = binary.parent / "examples/priqa-peers"
    for runtime, precision in [("rten", "f32"), ("rten", "int8"), ("tract", "f32")]:
        theirs = float(priqa(peers, runtime, cache / f"{precision}.onnx", threads, RUNS))
        ours = profile(binary, cache / f"{precision}.priqa", threads)["backbone_ms"]
        print(f"{precision}, threads {threads}: {ours:.1f} ms; {runtime} {theirs:.1f} ms; {ours / theirs:.2f}")


def compare_job(binary: Path, cache: Path, scene: Path, threads: int, rounds: int) -> None:
    job = ["score", scene / "renders", "-r", scene / "photos", "--cameras", scene / "transforms.json", "--quiet"]
    job += ["--model", cache / "int8.priqa", "--threads", str(threads)]
    ort, renders, samples = onnx_runtime(cache / "int8.onnx", threads), len(list(scene.glob("renders/*/*"))), []
    for _ in range(rounds):
        theirs = median_ms(ort)
        time.sleep(0.3)
        ours = 1000 * seconds(lambda: priqa(binary, *job)) / renders
        samples.append([ours, theirs, ours / theirs])
    ours, theirs, ratio = np.median(samples, axis=0)
    print(
        f"Posed job, threads {threads}: {ours:.1f} ms a render; ONNX Runtime's int8 backbone {theirs:.1f} ms; {ratio:.2f}"
    )


def compare_pixel_stage(binary: Path, cache: Path, rounds: int) -> None:
    samples = np.array(
        [[profile(binary, cache / "int8.priqa", threads)["detail_ms"] for threads in (1, 2)] for _ in range(rounds)]
    )
    (one, two), ratio = np.median(samples, axis=0), np.median(samples[:, 1] / samples[:, 0])
    print(f"Pixel stage at 1080p: {two:.1f} ms on two threads, {one:.1f} ms on one; {ratio:.2f}")


def pixel_stage_memory(binary: Path, cache: Path) -> None:
    from PIL import Image

    for name in ("query.png", "reference.png"):
        Image.open(ROOT / "examples" / name).resize((1920, 1080)).save(cache / name)
    pair = ["score", cache / "query.png", "-r", cache / "reference.png", "--model", cache / "int8.priqa"]
    fast, whole = peak_megabytes(binary, *pair, "--fast"), peak_megabytes(binary, *pair)
    print(f"Peak memory for one pair at 1080p, packed int8: {whole:.0f} MB, and {fast:.0f} MB with --fast")


def compare_start(binary: Path, cache: Path, threads: int, rounds: int) -> None:
    def load_and_run_twice() -> None:
        run = onnx_runtime(cache / "int8.onnx", threads)
        run()
        run()

    def score() -> None:
        priqa(binary, "score", *PAIR, "--model", cache / "int8.priqa", "--threads", threads)

    ours, theirs = np.median([[seconds(score), seconds(load_and_run_twice)] for _ in range(rounds)], axis=0)
    print(
        f"Start to first score, int8, threads {threads}: {ours:.3f} s; ONNX Runtime {theirs:.3f} s; {ours / theirs:.2f}"
    )


def backbone(arguments: argparse.Namespace) -> None:
    binary, cache = arguments.priqa, arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    if not arguments.job.is_dir():
        sys.exit(f"{arguments.job} is missing; run `cargo bench --bench job` first")
    if not (cache / "int8.onnx").exists():
        export_backbone(cache)
    # Importing OpenVINO or NNCF reports usage unless it runs in CI.
    os.environ["CI"] = os.environ["NNCF_CI"] = "true"
    if not (cache / "nncf.xml").exists():
        quantise_for_open_vino(cache)
    print("| Precision | Threads | Backbone ms | Query ms | ONNX Runtime ms | OpenVINO ms ", end="")
    print("| Backbone / ONNX Runtime | Query / ONNX Runtime | Rest / backbone |\n" + "|---" * 9 + "|")
    for precision in ("f32", "int8"):
        priqa(binary, "model", "pack", "-o", cache / f"{precision}.priqa", "--precision", precision)
        for threads in arguments.threads:
            compare_backbones(binary, cache, threads, arguments.rounds, precision)
    for threads in arguments.threads:
        compare_job(binary, cache, arguments.job, threads, arguments.rounds)
        compare_rust_runtimes(binary, cache, threads)
        compare_start(binary, cache, threads, arguments.rounds)
    compare_pixel_stage(binary, cache, arguments.rounds)
    pixel_stage_memory(binary, cache)
    least = peak_megabytes(binary, "score", *PAIR, "--model", cache / "int8.priqa", "--fast", "--threads", 1)
    print(f"Peak memory for one pair, with --fast on one thread: {least:.0f} MB")
    for precision in ("f32", "int8"):
        packed = peak_megabytes(binary, "score", *PAIR, "--model", cache / f"{precision}.priqa")
        fetched = peak_megabytes(binary, "score", *PAIR, "--precision", precision)
        print(f"Peak memory for one pair, {precision}: {packed:.0f} MB packed, {fetched:.0f} MB from fetched weights")


def pytorch_attentions(size: int) -> float:
    import torch

    torch.set_num_threads(1)
    total = 0.0
    for divisor, heads, width, count in ATTENTIONS:
        queries, keys, values = torch.randn(3, 1, heads, (size // divisor) ** 2, width)
        start = time.perf_counter()
        for _ in range(count):
            torch.nn.functional.scaled_dot_product_attention(queries, keys, values)
        total += time.perf_counter() - start
    return total


def published(arguments: argparse.Namespace) -> None:
    # Any image serves as a partial map and a mask here, and with them no backbone is loaded.
    command = ["score", *PAIR, "--checkpoint", arguments.checkpoint, "--size", arguments.size]
    command += ["--partial-map", PAIR[0], "--partial-mask", PAIR[0]]
    ours: dict[int, list[float]] = {threads: [] for threads in arguments.threads}
    theirs, peak = [], 0.0
    for _ in range(arguments.rounds):
        theirs.append(pytorch_attentions(arguments.size))
        for threads, times in ours.items():
            start = time.perf_counter()
            peak = max(peak, peak_megabytes(arguments.priqa, *command, "--threads", threads))
            times.append(time.perf_counter() - start)
    peer = statistics.median(theirs)
    print(f"Size {arguments.size}. PyTorch, the 44 attentions alone, one thread: {peer:.1f} s")
    for threads, times in ours.items():
        own = statistics.median(times)
        print(f"priqa, the whole command, threads {threads}: {own:.1f} s, {own / peer:.2f} of PyTorch")
    print(f"Peak memory: {peak:.0f} MB")


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    parser.add_argument("--priqa", type=Path, default=target / "release/priqa", help="the binary to time")
    parser.add_argument(
        "--job", type=Path, default=target / "tmp/job", help="a posed scene, as `cargo bench --bench job` leaves one"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, help="alternations to take medians of (5; with --checkpoint, 1)")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "priqa-peers")
    parser.add_argument("--checkpoint", type=Path, help="time the published network instead of the backbone")
    parser.add_argument("--size", type=int, default=128)
    arguments = parser.parse_args()
    arguments.rounds = arguments.rounds or (1 if arguments.checkpoint else 5)
    print(f"CPU: {cpu_name()}")
    (published if arguments.checkpoint else backbone)(arguments)


if __name__ == "__main__":
    main()
