"""Records a small training loop twice, the second time with a hundredfold work in one layer."""

import json

import torch
from torch.profiler import profile, record_function, schedule

layers = [torch.nn.Linear(256, 256) for _ in range(4)]
optimiser = torch.optim.Adam([own for layer in layers for own in layer.parameters()])


def record(name, repeats):
    with profile(
        schedule=schedule(wait=0, warmup=1, active=6, repeat=1), record_shapes=True
    ) as profiler:
        for _ in range(7):
            x = torch.randn(256, 256)
            for number, layer in enumerate(layers):
                with record_function(f"layer{number}"):
                    for _ in range(repeats if number == 2 else 0):
                        x.detach() @ x.detach()
                    x = layer(x).relu()
            x.sum().backward()
            optimiser.step()
            profiler.step()
    profiler.export_chrome_trace(name)
    return profiler


averages = [
    {
        "name": own.key,
        "count": own.count,
        "total_ns": 1000 * own.cpu_time_total,
        "self_ns": 1000 * own.self_cpu_time_total,
    }
    for own in record("before.json", 0).key_averages()
]
record("after.json", 300)
with open("averages.json", "w") as file:
    json.dump(averages, file)
