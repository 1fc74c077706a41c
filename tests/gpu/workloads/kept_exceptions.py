"""Errors are collected for later, and each one's traceback holds the frame's tensors."""

# expect: fails
# expect: held-by errors
import torch


def handle(request):
    features = torch.randn(512, 512, device="cuda")  # expect: finding growing
    if request % 7 == 0:
        raise ValueError(request)
    return features.sum().item()


errors = []
for request in range(200):
    try:
        handle(request)
    except ValueError as error:
        errors.append(error)
