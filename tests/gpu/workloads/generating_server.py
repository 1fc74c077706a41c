"""A language model answers requests on a pool of threads. Each has its own cache of keys."""

# expect: passes
from concurrent.futures import ThreadPoolExecutor

import torch
import transformers

config = transformers.GPT2Config(n_layer=4, n_embd=512, n_head=8, vocab_size=2000)
model = transformers.GPT2LMHeadModel(config).cuda().eval()


def answer(number):
    prompt = torch.randint(1000, (8, 20 + number * 37 % 100), device="cuda")
    return model.generate(prompt, max_new_tokens=8 + number, pad_token_id=0).tolist()


with ThreadPoolExecutor(3) as pool:
    answers = list(pool.map(answer, range(18)))
