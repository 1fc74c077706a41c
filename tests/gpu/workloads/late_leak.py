"""Nothing is kept until a warm-up has passed, and then a thread queues what nobody takes."""

# expect: fails
# expect: held-by samples
import queue
import threading

import torch

samples = queue.Queue()


def produce():
    state = torch.randn(256, 256, device="cuda")
    for step in range(400):
        state = (state @ state).tanh()
        if step > 180:
            samples.put(state.clone())  # expect: finding growing


thread = threading.Thread(target=produce)
thread.start()
thread.join()
