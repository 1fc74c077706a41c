"""Runs each case of a file in a forked process of its own, which saves importing a framework anew.

A leaking case takes one argument: None, or some words from the fix that it is to follow.
"""

import json
import os
import sys
import traceback

AT_ONCE = 3

runs = []


def healthy(function):
    runs.append((function, (), {"verdict": "no-leak"}))


def leaks(*fixes, **words):
    """`words` are parts of the finding's fields, by their names in the JSON report."""

    def register(function):
        runs.append((function, (None,), {"verdict": "leak", "fixes": fixes, "words": words}))
        runs.extend((function, (fix,), {"verdict": "no-leak"}) for fix in fixes)

    return register


def run_in_child(function, arguments):
    try:
        sys.modules["__main__"].kept = function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main():
    statuses = []
    for number, (function, arguments, expected) in enumerate(runs):
        if number >= AT_ONCE:
            statuses.append(os.wait()[1])
        pid = os.fork()
        if not pid:
            run_in_child(function, arguments)
        name = f"{function.__name__}{arguments}"
        print("fact", pid, json.dumps({"name": name, **expected}), flush=True)
    statuses += [os.wait()[1] for _ in runs[:AT_ONCE]]
    print("fact crashes", sum(map(bool, statuses)))
