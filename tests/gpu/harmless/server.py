"""An HTTP server for a model, with its own clients, for as many seconds as its argument says.

Each request has a thread, and is answered eagerly or by a CUDA graph. Meanwhile the process forks
and is dumped. The same request must always get the same answer, and those are printed at the end.
"""

import hashlib
import http.client
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import snapshots
import torch

CLIENTS, REQUESTS, WORDS, WIDTH, NEW_TOKENS, DUMP_GAP_S = 4, 24, 1000, 128, 4, 2
LENGTHS = (8, 16, 32)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
model = torch.nn.Sequential(
    torch.nn.Embedding(WORDS, WIDTH),
    torch.nn.TransformerEncoder(layer, 3, enable_nested_tensor=False),
    torch.nn.Linear(WIDTH, WORDS),
)
model.to(DEVICE).eval().requires_grad_(False)


class Replayed:
    """The model, captured for one length."""

    def __init__(self, length):
        self.lock, self.graph = threading.Lock(), torch.cuda.CUDAGraph()
        self.tokens = torch.zeros(1, length, dtype=torch.long, device=DEVICE)
        model(self.tokens)
        with torch.cuda.graph(self.graph):
            self.scores = model(self.tokens)

    def __call__(self, tokens):
        with self.lock:
            self.tokens.copy_(tokens)
            self.graph.replay()
            return self.scores.clone()


replayed = {length: Replayed(length) for length in LENGTHS if DEVICE == "cuda"}


def answer(request):
    length = LENGTHS[request % len(LENGTHS)]
    run = replayed.get(length, model) if request % 2 else model
    tokens = (torch.arange(length) * (request + 3) % WORDS)[None].to(DEVICE)
    for _ in range(NEW_TOKENS):
        scores = run(tokens)[:, -1]
        tokens = torch.cat([tokens[:, 1:], scores.argmax(-1, keepdim=True)], 1)
    return hashlib.sha256(repr((tokens.tolist(), scores.tolist())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = answer(int(self.path[1:])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def ask(first):
    answers, count = {}, 0
    while count < REQUESTS or time.monotonic() < deadline:
        request = (first + count) % REQUESTS
        connection = http.client.HTTPConnection(*server.server_address, timeout=60)
        connection.request("GET", f"/{request}")
        got = connection.getresponse().read().decode()
        connection.close()
        assert answers.setdefault(request, got) == got, f"request {request} got another answer"
        count += 1
        served[first] = count
    return answers, count


def fork():
    child = os.fork()
    if child == 0:
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def timed(function, *arguments):
    """How many requests were served meanwhile, and in how many seconds."""
    before, start = sum(served.values()), time.monotonic()
    function(*arguments)
    return sum(served.values()) - before, time.monotonic() - start


served = dict.fromkeys(range(0, 5 * CLIENTS, 5), 0)  # by each client's first request
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
deadline = time.monotonic() + float(sys.argv[1])
with ThreadPoolExecutor(CLIENTS) as pool:
    clients = [pool.submit(ask, first) for first in served]
    rounds, in_dumps, between = 0, [], []
    while rounds < 2 or time.monotonic() < deadline:
        between.append(timed(time.sleep, DUMP_GAP_S))
        fork()
        in_dumps.append(timed((snapshots.by_signal, snapshots.by_request)[rounds % 2]))
        rounds += 1
answers, counts = zip(*(client.result() for client in clients))
server.shutdown()
assert all(each == answers[0] for each in answers)
print(*sorted(answers[0].items()), sep="\n")
print(f"served {sum(counts)} requests, with {rounds} forks and dumps", file=sys.stderr)
for name, stretches in (("between dumps", between), ("in dumps", in_dumps)):
    listed = ", ".join(f"{count} in {seconds:.2f} s" for count, seconds in stretches)
    print(f"served {name}: {listed}", file=sys.stderr)
