"""Like a test suite, it keeps meeting kernels that are not loaded yet, right up to its end."""

# expect: passes
import torch

NAMES = """abs acos argmax argsort asin atan ceil cos cosh cumsum det digamma erf erfinv exp expm1
flip floor frac i0 inverse lgamma log log1p logsumexp matrix_exp mean median mode nonzero prod
reciprocal round rsqrt sigmoid sign sin sinh softmax sort sqrt std sum tan tanh topk trace tril
unique var""".split()
ARGUMENTS = {"cumsum": [0], "flip": [[0]], "logsumexp": [0], "softmax": [0], "topk": [3]}
for name in NAMES:
    for dtype in (torch.float32, torch.float64):
        getattr(torch.rand(64, 64, device="cuda", dtype=dtype), name)(*ARGUMENTS.get(name, []))
