"""Writes models with one difficulty each, and sets of inputs for them, into a folder."""

import os
import sys

import numpy as np
import onnx
from onnx import numpy_helper, parser

random = np.random.default_rng(1)


def save(name, text, **weights):
    model = parser.parse_model('<ir_version: 9, opset_import: ["": 17]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(w, key) for key, w in weights.items())
    for node in model.graph.node:
        node.name = "make_" + node.output[0]
    onnx.save(model, name + ".onnx")


def normal(*shape, scale=0.1):
    return (scale * random.normal(size=shape)).astype("f4")


os.chdir(sys.argv[1])
save(
    "branch",
    """g (bool c, float[256,256] x) => (float[256,256] y) {
    y = If(c) <then_branch = a () => (float[256,256] p) { p = MatMul(x, x) },
               else_branch = b () => (float[256,256] q) { q = Neg(x) }> }""",
)
save("noise", "g (float[1,256] x) => (float[1,256] y) { r = RandomNormalLike(x) y = Add(x, r) }")
save(
    "channels",
    "g (float[batch,features,frames] x) => (float[batch,8,n] y) { y = Conv(x, w) }",
    w=normal(8, 80, 3),
)
save(
    "cache",
    """g (float[b,own,16] x, float[b,past,16] kept, float[b,total,1] mask) => (float[b,total,16] y)
    { all = Concat<axis = 1>(kept, x) y = Mul(all, mask) }""",
)
save(
    "positions",
    """g (float[batch,tokens,4] x) => (float[batch,tokens,4] y) {
    shape = Shape(x) count = Gather(shape, one) ids = Range(zero, count, one)
    rows = Gather(table, ids) y = Add(x, rows) }""",
    zero=np.array(0),
    one=np.array(1),
    table=normal(77, 4),
)
save(
    "detector",
    """g (float[?,?] input, float[2,?,8] state, int64 sr) => (float[?,?] y, float[2,?,8] kept)
    { y = Tanh(input) kept = Tanh(state) }""",
)
save("voice", "g (float[1,3] x, float[3] scales) => (float[1,3] y) { y = Mul(x, scales) }")
save(
    "found",
    "g (float[500] x) => (int64[1,n] y) { above = Greater(x, least) y = NonZero(above) }",
    least=np.array(0.5, "f4"),
)
save(
    "finds_nothing",
    "g (float[500] x) => (int64[1,n] y) { above = Greater(x, least) y = NonZero(above) }",
    least=np.array(1e6, "f4"),
)
dense = np.random.default_rng(2).normal(0, 0.1, (64, 64)).astype("f4")
save("dense", "g (float[8,64] x) => (float[8,64] y) { y = MatMul(x, w) }", w=dense)
for name, back in [("quantised", 1 / 127), ("shrunk", 0.6 / 127)]:
    save(
        name,
        """g (float[8,64] x) => (float[8,64] y) {
        q = QuantizeLinear(x, step, zero) d = DequantizeLinear(q, back, zero) y = MatMul(d, w) }""",
        w=dense,
        step=np.array(1 / 127, "f4"),
        back=np.array(back, "f4"),
        zero=np.array(0, "i1"),
    )
save("time_first", "g (float[seq,batch,4] x) => (float[seq,batch,4] y) { y = Relu(x) }")
save("one_image", "g (float[3,h,w] x) => (float[3,h,w] y) { y = Relu(x) }")
save(
    "prompt",
    """g (float[b,own,16] x, float[b,past,16] kept, float[b,"past + 1",1] mask) => (float[b,n,16] y)
    { all = Concat<axis = 1>(kept, x) y = Mul(all, mask) }""",
)
save(
    "turned",
    """g (float[2,8,256] x, float[2,8,32] z, float[1,16,20,20] image) => (float[2,256,32] y, float[1,1,18,18] c)
    { t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(t, z) c = Conv(image, w) }""",
    w=dense[:9, :16].reshape(1, 16, 3, 3),
)
long = "y" * 300
save(
    "long",
    f"g (float[4] x) => (float[4] {long}a, float[4] {long}b) {{ {long}a = Neg(x) {long}b = Abs(x) }}",
)
save(
    "fussy",
    "g (float[n] x) => (float[a,7] y) { y = Reshape(x, to) }",
    to=np.array([-1, 7]),
)
save(
    "recurrent",
    """g (float[5,1,4] x) => (float[5,1,1,8] y, float[5,1,1,8] z)
    { y = LSTM<hidden_size = 8>(x, w, r) z = GRU<hidden_size = 8, linear_before_reset = 1>(x, v, s) }""",
    w=normal(1, 32, 4, scale=1),
    r=normal(1, 32, 8, scale=1),
    v=normal(1, 24, 4, scale=1),
    s=normal(1, 24, 8, scale=1),
)
save(
    "spoken",
    """g (float[1,9] x) => (float[2,n] y) {
    sizes = Abs(x) total = ReduceSum<keepdims = 0>(sizes) frames = Cast<to = 7>(total)
    ids = Range(zero, frames, one) twice = Mul(frames, two) more = Range(zero, twice, two)
    a = Unsqueeze(ids, first) b = Unsqueeze(more, first) both = Concat<axis = 0>(a, b)
    y = Cast<to = 1>(both) }""",
    zero=np.array(0),
    one=np.array(1),
    two=np.array(2),
    first=np.array([0]),
)
save(
    "unlikely",
    "g (float[999] x) => (float[999] y) { low = Sub(x, far) y = Sigmoid(low) }",
    far=np.array(14, "f4"),
)
save(
    "line",
    """g (float[b,1,h,w] x) => (float[b,2,1,n] y) {
    rows = AveragePool<kernel_shape = [8, 1], strides = [8, 1]>(x) mean = GlobalAveragePool(x)
    scaled = Mul(rows, mean) shape = Shape(scaled) width = Slice(shape, three, four)
    to = Concat<axis = 0>(head, width) flat = Reshape(rows, to) y = Concat<axis = 1>(rows, flat) }""",
    three=np.array([3]),
    four=np.array([4]),
    head=np.array([0, -1, 1]),
)
save(
    "overflow",
    """g (float16[1,256] x) => (float16[1,256] y)
    { wide = Mul(x, k) square = Mul(wide, wide) y = Div(square, k) }""",
    k=np.array(1000, "f2"),
)
save(
    "denormal",
    "g (float[64,128] x) => (float[64,128] y) { y = MatMul(x, w) }",
    w=normal(128, 128, scale=1e-40),
)

layers = """g (float[batch,64] x) => (float[batch,64] y)
    { a = MatMul(x, w1) b = Tanh(a) c = MatMul(b, w2) d = Tanh(c) y = MatMul(d, w3) }"""
weights = {key: normal(64, 64) for key in ("w1", "w2", "w3")}
save("exact", layers, **weights)
save("coarse", layers, **weights | {"w2": np.round(weights["w2"] * 4) / 4})

# `flipped` negates the rows of `x` that begin with a value over 10, and `padded` the masked ones.
masked = "g (float[b,t,4] x, int64[b,t] attention_mask) => (float[b,t,4] y)"
save("plain", masked + "{ y = Identity(x) }")
save(
    "padded",
    masked
    + """{ keep = Cast<to = 9>(attention_mask) wide = Unsqueeze(keep, last)
    other = Neg(x) y = Where(wide, x, other) }""",
    last=np.array([2]),
)
save(
    "flipped",
    masked
    + """{ first = Gather<axis = 2>(x, start) large = Greater(first, ten)
    other = Neg(x) y = Where(large, other, x) }""",
    start=np.array([0]),
    ten=np.array(10, "f4"),
)
os.mkdir("sets")
row = [4, 3, 2, 1]
np.savez("sets/a.npz", x=np.array([[row] * 4], "f4"), attention_mask=[[1, 1, 1, 0]])
np.savez_compressed(
    "sets/b.npz", x=np.array([[[20, 3, 2, 1], row, row, row]]), attention_mask=[[1, 0, 0, 0]]
)
x, mask = np.ones((1, 2, 4), "f4"), [[1, 1]]
np.savez("missing.npz", x=x)
np.savez("extra.npz", x=x, attention_mask=mask, labels=[1])
np.savez("misshapen.npz", x=x[..., :3], attention_mask=mask)
