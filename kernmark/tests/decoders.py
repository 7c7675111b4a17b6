"""Writes a small decoder into a folder, in each way that exporters do, and its right answers."""

import json
import os
import sys

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, parser

WORDS, WIDTH, POSITIONS, STEPS = 50, 8, 40, 6

Weights = dict[str, NDArray[np.float32]]

random = np.random.default_rng(1)
SHAPES = {"words": WORDS, "places": POSITIONS, "wq": WIDTH, "wk": WIDTH, "wv": WIDTH}
WEIGHTS: Weights = {
    name: random.normal(0, 0.7, (rows, WIDTH)).astype("f4") for name, rows in SHAPES.items()
}
WEIGHTS["head"] = random.normal(0, 1, (WIDTH, WORDS)).astype("f4")
CONSTANTS = {
    "zero": np.array(0),
    "one": np.array(1),
    "two": np.array(2),
    "second": np.array([1]),
    "middle": np.array([1, 2]),
    "lowest": np.array(-1e9, "f4"),
}
NAMES = {
    "pk": "past_key_values.0.key",
    "pv": "past_key_values.0.value",
    "pc": "past_key_values.0.encoder.key",
    "k": "present.0.key",
    "v": "present.0.value",
    "c": "present.0.encoder.key",
}
TOKENS = "int64[batch,new] input_ids, int64[batch,all] attention_mask"
PAST = f"float[batch,1,past,{WIDTH}] pk, float[batch,1,past,{WIDTH}] pv"
ENCODED = f"float[batch,source,{WIDTH}] encoder_hidden_states"
CROSS = f"float[batch,1,source,{WIDTH}]"


def outputs(mark: str, has_cross: bool) -> str:
    cache = f"float[batch,1,all,{WIDTH}]"
    own = f"float[batch,new,{WORDS}] {mark}logits, {cache} {mark}k, {cache} {mark}v"
    return own + (f", {CROSS} {mark}c" if has_cross else "")


def body(has_past: bool, has_cross: bool, mark: str = "") -> str:
    """One layer of attention. Behind an encoder it counts its own positions, as Whisper does."""
    join = "$k = Concat<axis = 2>(pk, $nk) $v = Concat<axis = 2>(pv, $nv)"
    text = """$ids = Shape(input_ids) $new = Gather($ids, one)"""
    text += " $ps = Shape(pk) $old = Gather($ps, two)" if has_past else " $old = Sub($new, $new)"
    text += f"""
        $all = Add($old, $new) $rows = Range($old, $all, one) $columns = Range(zero, $all, one)
        $w = Gather(words, input_ids) $p = Gather(places, {"$rows" if has_cross else "position_ids"})
        $flat = Add($w, $p) $x = Unsqueeze($flat, second)
        $q = MatMul($x, wq) $nk = MatMul($x, wk) $nv = MatMul($x, wv)
        {join if has_past else "$k = Identity($nk) $v = Identity($nv)"}
        $kt = Transpose<perm = [0, 1, 3, 2]>($k) $scores = MatMul($q, $kt)
        $upright = Unsqueeze($rows, second) $before = LessOrEqual($columns, $upright)
        $real = Cast<to = 9>(attention_mask) $wide = Unsqueeze($real, middle)
        $seen = And($wide, $before) $kept = Where($seen, $scores, lowest)
        $shares = Softmax<axis = -1>($kept) $mixed = MatMul($shares, $v) $sum = Add($x, $mixed)"""
    if has_cross:
        fresh = "$e = Unsqueeze(encoder_hidden_states, second) $c = MatMul($e, wk)"
        # With a past, the exporters' `present` of the encoder is a dummy that must not be kept.
        text += " $c = Neg(pc)" if has_past else f" {fresh}"
        text += (
            f" $mean = ReduceMean<axes = [2]>({'pc' if has_past else '$c'}) $h = Add($sum, $mean)"
        )
    text += f" $y = Squeeze({'$h' if has_cross else '$sum'}, second) $logits = MatMul($y, head)"
    return text.replace("$", mark)


def rename(graph: onnx.GraphProto) -> None:
    for value in [*graph.input, *graph.output]:
        value.name = NAMES.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [NAMES.get(name, name) for name in node.input]
        node.output[:] = [NAMES.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename(attribute.g)


def save(path: str, text: str, weights: Weights = WEIGHTS) -> None:
    model = parser.parse_model('<ir_version: 9, opset_import: ["": 17]> g ' + text)
    rename(model.graph)
    arrays = {**weights, **CONSTANTS}
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    onnx.save(model, path)


def export(folder: str, has_cross: bool, ending: str = "", weights: Weights = WEIGHTS) -> None:
    """The pair and the merged graph, under optimum's names."""
    tokens = f"{TOKENS}, {ENCODED if has_cross else 'int64[batch,new] position_ids'}"
    past = PAST + (f", {CROSS} pc" if has_cross else "")
    own = outputs("", has_cross)
    later = f"({TOKENS if has_cross else tokens}, {past}) => ({outputs('', False)})"
    branches = f"""then_branch = a () => ({outputs("a_", has_cross)}) {{ {body(True, has_cross, "a_")} }},
        else_branch = b () => ({outputs("b_", has_cross)}) {{ {body(False, has_cross, "b_")} }}"""
    choice = f"logits, k, v{', c' if has_cross else ''} = If(use_cache_branch) <{branches}>"
    texts = {
        "decoder_model": f"({tokens}) => ({own}) {{ {body(False, has_cross)} }}",
        "decoder_with_past_model": f"{later} {{ {body(True, has_cross)} }}",
        "decoder_model_merged": f"({tokens}, {past}, bool[1] use_cache_branch) => ({own}) {{ {choice} }}",
    }
    for name, text in texts.items():
        save(f"{folder}/{name}{ending}.onnx", text, weights)


def whole_pass(ids: list[int], encoded: NDArray[np.float32] | None) -> NDArray[np.float32]:
    """The last token's logits, with no cache."""
    x = WEIGHTS["words"][ids] + WEIGHTS["places"][: len(ids)]
    scores = (x[-1] @ WEIGHTS["wq"]) @ (x @ WEIGHTS["wk"]).T
    shares = np.exp(scores - scores.max())
    y = x[-1] + shares / shares.sum() @ (x @ WEIGHTS["wv"])
    if encoded is not None:
        y = y + (encoded @ WEIGHTS["wk"]).mean(0)
    return y @ WEIGHTS["head"]


def greedy(ids: list[int], encoded: NDArray[np.float32] | None = None) -> list[NDArray[np.float32]]:
    steps = []
    for _ in range(STEPS):
        steps.append(whole_pass(ids, encoded))
        ids = [*ids, int(steps[-1].argmax())]
    return steps


os.chdir(sys.argv[1])
export("pair", False)
coarse: Weights = {name: np.round(own * 8) / 8 for name, own in WEIGHTS.items()}
export("pair", False, "_coarse", coarse)
one_graph = f"({TOKENS}, int64[batch,new] position_ids, {PAST}) => ({outputs('', False)})"
save("model.onnx", f"{one_graph} {{ {body(True, False)} }}")
# It keeps the values where it should keep the keys, which only the later steps show.
mixed_up = body(True, False).replace("(pk, nk)", "(pv, nk)")
save("mixed_up.onnx", f"{one_graph} {{ {mixed_up} }}")
save(
    "odd.onnx", f"{one_graph.replace(TOKENS, TOKENS + ', float[1] mood')} {{ {body(True, False)} }}"
)
quantised = body(True, False).replace(
    "logits = MatMul(y, head)",
    """yq, step, middle_of_y = DynamicQuantizeLinear(y) steps = Div(head, grain) whole = Round(steps)
    narrow = Cast<to = 3>(whole) sums = MatMulInteger(yq, narrow, middle_of_y)
    wide_sums = Cast<to = 1>(sums) scale = Mul(step, grain) logits = Mul(wide_sums, scale)""",
)
grain = {"grain": np.array(1 / 16, "f4")}
save("quantised.onnx", f"{one_graph} {{ {quantised} }}", WEIGHTS | grain)
save(
    "no_cache.onnx",
    f"({TOKENS}) => (float[batch,new,{WORDS}] logits)"
    "{ w = Gather(words, input_ids) logits = MatMul(w, head) }",
)

prompts = [[3, 14, 15, 9], [26, 5]]
np.savez(
    "prompt", input_ids=[prompts[0], [0, 0, *prompts[1]]], attention_mask=[[1] * 4, [0, 0, 1, 1]]
)
np.savez("on_the_right", input_ids=[[3, 14], [26, 0]], attention_mask=[[1, 1], [1, 0]])
np.save("logits", [greedy(ids) for ids in prompts])
os.mkdir("prompts")
for number, ids in enumerate([[1, 2, 3], [7, 8, 9], [4]]):
    np.savez(f"prompts/{number}", input_ids=[ids], attention_mask=[[1] * len(ids)])

export("text", True)
hidden = f"float[batch,source,{WIDTH}] last_hidden_state"
save(
    "text/encoder_model.onnx",
    f"(int64[batch,source] input_ids) => ({hidden}) {{ last_hidden_state = Gather(words, input_ids) }}",
)
with open("text/config.json", "w") as file:
    json.dump({"decoder_start_token_id": 7}, file)
np.savez("source", input_ids=[prompts[0]])
np.save("translated", [greedy([7], WEIGHTS["words"][prompts[0]])])

export("speech", True)
save(
    "speech/encoder_model.onnx",
    f"(float[batch,30,{WIDTH}] input_features) => ({hidden}) {{ last_hidden_state = Tanh(input_features) }}",
)
