"""Runs the real llama.cpp, on a model whose weights are zeros, and checks it by its own log."""

import math
import os
import re

import pytest
from harness import MIB, only

PROGRAM = "llama-batched-bench"

# Many heads on a narrow model make the key-value cache large for the weights: 1 MiB a token.
LAYERS, WIDTH, HEADS, HEAD_WIDTH, TOKENS = 32, 512, 64, 128, 512

# What llama.cpp calls each buffer, in the order in which it makes them.
BUFFERS = {"model": "weights", "KV": "kv-cache", "compute": "workspace"}


def shapes():
    inner = HEADS * HEAD_WIDTH
    yield from [("token_embd", (TOKENS, WIDTH)), ("output", (TOKENS, WIDTH))]
    yield "output_norm", (WIDTH,)
    layer = dict.fromkeys(["attn_norm", "ffn_norm"], (WIDTH,))
    layer |= dict.fromkeys(["attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"], (inner, WIDTH))
    layer |= dict.fromkeys(["attn_output", "ffn_down"], (WIDTH, inner))
    for number in range(LAYERS):
        yield from ((f"blk.{number}.{name}", shape) for name, shape in layer.items())


def write_model(path):
    """The weights are a hole in the file, and take no room on the disk."""
    gguf, numpy = pytest.importorskip("gguf"), pytest.importorskip("numpy")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(1 << 20)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HEADS * HEAD_WIDTH)
    writer.add_head_count(HEADS)
    writer.add_key_length(HEAD_WIDTH)
    writer.add_value_length(HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(TOKENS)
    total = writer.data_alignment
    for name, shape in shapes():
        kind = numpy.dtype("float16" if len(shape) > 1 else "float32")
        writer.add_tensor_info(f"{name}.weight", shape, kind, math.prod(shape) * kind.itemsize)
        total += math.prod(shape) * kind.itemsize
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, path.stat().st_size + total)


class Llama:
    def __init__(self, lab, program, env=None):
        self.lab, self.program = lab, program
        # It would otherwise cut the settings that are not given until they fit.
        self.env = {"LLAMA_ARG_FIT": "off", **(env or {})}
        write_model(lab.folder / "model.gguf")

    def run(self, settings, prompts=(16,), env=None, **options):
        settings = {"--n-gpu-layers": LAYERS + 1, "--batch-size": 8192, **settings}
        words = [str(word) for pair in settings.items() for word in pair]
        words += ["-npp", ",".join(map(str, prompts)), "-ntg", "4", "-npl", "1", "-t", "1"]
        env = self.env | (env or {})
        return self.lab.run(self.program, "-m", "model.gguf", *words, env=env, **options)


def logged_bytes(run):
    """By role, the buffers that llama.cpp says that it has on the GPU."""
    sizes = re.findall(r"CUDA0 +(\w+) buffer size = +([\d.]+) MiB", run.stderr)
    return {BUFFERS[name]: float(size) * MIB for name, size in sizes}


def scratch_pool(process):
    """llama.cpp's log leaves it out."""
    return [site for site in process["peak_sites"] if "ggml_cuda_pool" in str(site["stack"])]


def check_roles(llama):
    run = llama.run({"--ctx-size": 1024})
    process, logged = run.process, logged_bytes(run)
    roles = {role["role"]: role["peak_bytes"] for role in process.device["roles"]}
    logged["workspace"] += sum(site["bytes"] for site in scratch_pool(process))
    assert {role: size for role, size in roles.items() if size} == pytest.approx(
        logged, abs=MIB / 100
    )
    assert (process["verdict"], process["findings"]) == ("no-leak", [])
    assert process.device["unexplained_bytes"] == 0
    report = run.stderr[run.stderr.index("gpumemtrace:") :]
    assert re.search(r"1024 MiB  key-value cache in 1 buffer", report), report
    assert "ggml's compute buffer" in report and "libggml" not in report, report


def check_longer_prompts(llama):
    """The scratch pool grows with each, and gives nothing back."""
    run = llama.run({"--ctx-size": 4096, "--ubatch-size": 4096}, prompts=range(100, 4000, 100))
    assert sum(site["count"] for site in scratch_pool(run.process)) > 20
    assert (run.process["verdict"], run.process["findings"]) == ("no-leak", []), run.stderr


def follow_advice(llama, settings, words, expected, env=None, most=None):
    """Each piece, up to `most`, must let the program run, and save what it said."""
    failed = llama.run(settings, env=env, status=None)
    finding = failed.process.findings(kind="out-of-memory")[0]
    assert failed.status != 0 and words in " ".join(failed.stderr.split()), failed.stderr
    flags = [only(re.findall(r"--[a-z-]+", piece["text"])) for piece in finding["advice"]]
    assert flags == expected, failed.stderr

    # What would have come after the request is not part of a saving.
    before = {role["role"]: role["bytes"] for role in finding["at_failure"]["roles"]}
    wanted = sum(before.values()) + finding["bytes"]
    made = list(BUFFERS.values())[: sum(map(bool, before.values())) + 1]
    for flag, piece in zip(flags, finding["advice"][:most]):
        percent = int(only(re.findall(r"(\d+)%", piece["text"])))
        run = llama.run(settings | {flag: settings[flag] * percent // 100}, env=env)
        saved = wanted - sum(logged_bytes(run)[role] for role in made)
        # A shorter context may shrink the compute buffer too, by a share that is not known.
        is_least = flag == "--ctx-size" and "workspace" in made
        assert piece["saves_bytes"] <= saved * 1.25, (piece, saved)
        assert piece["saves_bytes"] >= saved * 0.75 or is_least, (piece, saved)
        assert not run.process.findings(kind="out-of-memory")
