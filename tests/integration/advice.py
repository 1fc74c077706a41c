"""Follows the advice for a program that runs out of memory, and checks what it promised."""

import json
import re

from harness import MIB

LIMIT_MIB = 1024

# What out_of_memory.py is to change, by the words of the advice.
CHANGES = {
    "checkpoint": "checkpoint",
    "no_grad": "no_grad",
    "move": r"\.cpu\(\)|\.get\(\)|device_get|eval_accumulation_steps",
    "drop": "letting go",
    "collect": r"gc\.collect",
    "free": "freeing",
    "half": "bfloat16",
    "plain": "foreach=False",
}

# The program, the first advice, and what the report says besides.
PLAIN_CASES = {
    "large_batch": ("smaller-batch", "Block (blocks.*)"),
    "one_long_sequence": ("checkpoint-activations", "of 16 layers were done"),
    "convolutions": ("smaller-batch", "activations in"),
    "plain_functions": ("smaller-batch", "activations in"),
    "inference_with_a_graph": ("no-grad", "in the forward pass of blocks."),
    "summed_validation_loss": ("no-grad", "total"),
    "listed_predictions": ("move-results", "local predictions"),
    "joined_features": ("move-results", "local features"),
    "history_in_training": ("fix-leak", "local history"),
    "cycles": ("collect-garbage", "unreachable cycle: Result"),
    "optimizer_scratch": ("smaller-model", "foreach=False"),
    "model_too_large": ("smaller-model", "bfloat16"),
}


def apply(text):
    """The change to the program, and to its environment."""
    change = {name: True for name, words in CHANGES.items() if re.search(words, text)}
    env = {}
    if found := re.search(r"(\d+) instead of", text):
        change["batch"] = int(found[1])
    if found := re.search(r"dividing .* by (\d+)", text):
        change["divisor"] = int(found[1])
    if found := re.search(r"(PYTORCH_\w+)=(\S+)", text):
        env[found[1]] = found[2]
    if found := re.search(r"raise the limit to (\d+) MiB", text):
        env["LIMIT_MIB"] = int(found[1])
    assert change or env, f"no way to follow: {text}"
    return change, env


def follow(run_case, first_action, words):
    """`run_case(change, env)` runs the program. Every piece of advice that is given is followed."""
    failed = run_case({}, {"LIMIT_MIB": LIMIT_MIB})
    assert failed.facts["fits"] is False
    finding = failed.process.findings(kind="out-of-memory")[0]
    state, advice = finding["at_failure"], finding["advice"]
    assert sum(role["bytes"] for role in state["roles"]) == state["live_bytes"]
    assert advice, failed.stderr
    assert (advice[0]["action"], advice[0]["enough"]) == (first_action, True), failed.stderr
    assert words in " ".join(failed.stderr.split()), failed.stderr
    assert failed.stderr.count("      in use ") == 1, failed.stderr

    # Where the whole step is not known, a saving is of what was wanted at the failure.
    before = state["live_bytes"] + finding["bytes"]
    if state["needed_bytes"]:
        before = run_case({}, {"LIMIT_MIB": 0}).process.device["peak_live_bytes"]
        assert abs(state["needed_bytes"] - before) <= before / 4, (before // MIB, failed.stderr)
    for piece in advice:
        change, env = apply(piece["text"])
        if piece["action"] == "raise-limit" and "or more" in piece["text"]:
            continue
        run = run_case(change, {"LIMIT_MIB": LIMIT_MIB if piece["enough"] else 0} | env)
        assert run.facts["fits"], (piece, run.stderr)
        saved = before - run.process.device["peak_live_bytes"]
        if change:
            assert abs(piece["saves_bytes"] - saved) <= saved / 4, (saved // MIB, failed.stderr)
    return failed


def arguments(case, change):
    return case, json.dumps(change)
