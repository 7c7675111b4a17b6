"""From a whole model to one fused kernel, and back to the whole model's gain.

python fuse_gelu.py    # it needs torch and transformers, and downloads distilgpt2
"""

import copy

import torch
import transformers

import kernmark

model = (
    transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval().transformer
)


def tokens() -> torch.Tensor:
    return torch.randint(50257, (1, 128))


# 1. Where does the time go? The activation is eight small operators, each a pass over its tensor.
with torch.no_grad():
    found = kernmark.operators(model, tokens())
print(found)
in_activation = [row for row in found if any(name.endswith(".act") for name in row.modules)]
print(f"\nThe activation takes {sum(row.share for row in in_activation):.0%} of the time.\n")

# 2. One kernel does the same. Check it on the model's own shape, in bf16, in both passes.
in_steps, fused = model.h[0].mlp.act, torch.nn.GELU(approximate="tanh")
tanh = next(row for row in in_activation if row.name == "aten::tanh")
print(
    kernmark.assert_right(
        {"in_steps": in_steps, "fused": fused},
        inputs=lambda: tanh()[0].bfloat16().requires_grad_(),
        passes=["forward", "backward"],
    )
)

# 3. What does the whole model gain?
patched = copy.deepcopy(model)
for block in patched.h:
    block.mlp.act = fused
with torch.no_grad():
    print(kernmark.compare({"distilgpt2": model, "patched": patched}, inputs=tokens))
