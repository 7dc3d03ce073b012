"""Runs single operators with random attributes, shapes and opsets through `convscope run`, and
compares with ONNX Runtime. Each must match or be refused.

    pip install onnx onnxruntime
    python tests/networks/random_operators.py target/release/convscope [SEED]
"""

import collections
import random
import sys
import tempfile
from pathlib import Path
from random import choice, randint
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from conformance import run
from onnx import helper

CASES = 600


def real(*dims):
    return np.random.uniform(-2, 2, dims).astype("f")


def whole(values):
    return np.array(values, np.int64)


def some(low, high, count):
    return [randint(low, high) for _ in range(count)]


def maybe(**attributes):
    return {name: value for name, value in attributes.items() if random.random() < 0.6}


def some_axes(x):
    return [axis - choice([0, x.ndim]) for axis in random.sample(range(x.ndim), randint(1, x.ndim))]


def sweep(size):
    spatial = len(size)
    padding = choice([{"pads": some(0, 2, 2 * spatial)}, {"auto_pad": choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}])
    # ONNX Runtime departs from the specification when SAME meets dilation or a stride past the window.
    if padding.get("auto_pad", "").startswith("SAME"):
        return maybe(strides=[randint(1, length) for length in size], **padding)
    return maybe(strides=some(1, 3, spatial), dilations=some(1, 2, spatial), **padding)


# Each gives an operator, its inputs, its attributes and, if not one, its number of outputs.
def conv(_):
    spatial, groups, (inputs, outputs) = randint(1, 2), randint(1, 3), some(1, 3, 2)
    x, size = real(randint(1, 2), groups * inputs, *some(1, 8, spatial)), some(1, 4, spatial)
    attributes, bias = {"group": groups, **sweep(size)}, choice([[], [real(groups * outputs)]])
    if choice([True, False]):
        return "Conv", [x, real(groups * outputs, inputs, *size), *bias], attributes
    extra = choice([{}, {"output_padding": some(0, 1, spatial)}, {"output_shape": some(2, 12, spatial)}])
    return "ConvTranspose", [x, real(groups * inputs, outputs, *size), *bias], {**attributes, **extra}


def pool(_):
    size = some(1, 4, randint(1, 2))
    operator, own = choice([("MaxPool", {}), ("AveragePool", maybe(count_include_pad=1)), ("LpPool", maybe(p=3))])
    attributes = {"kernel_shape": size, **sweep(size), **maybe(ceil_mode=1), **own}
    return operator, [real(1, 2, *some(7, 12, len(size)))], attributes


def resize(opset):
    x, scales = real(1, 2, *some(1, 7, 2)), np.array([1, 1, *random.choices([0.5, 0.6, 1, 1.5, 2, 3], k=2)], "f")
    if opset < 9:
        return "Upsample", [x], {"scales": scales.tolist(), **maybe(mode="linear")}
    if opset < 11:
        return "Upsample" if opset == 9 else "Resize", [x, scales], maybe(mode="linear")
    mappings = ["half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"]
    attributes = maybe(
        mode=choice(["linear", "cubic"]),
        nearest_mode=choice(["round_prefer_ceil", "floor", "ceil"]),
        coordinate_transformation_mode=choice(mappings),
        cubic_coeff_a=-0.5,
    )
    # In f32, a ratio such as 9/7 would push ONNX Runtime's exact ties either way.
    x, target = choice([(x, [scales]), (real(1, 2, 4, 8), [real(0), whole([1, 2, *some(1, 9, 2)])])])
    return "Resize", [x, real(0), *target], attributes


def other(opset):
    x = real(*some(1, 4, randint(1, 4)))
    axis, axes, rank, channels = randint(-x.ndim, x.ndim - 1), some_axes(x), x.ndim, (*x.shape, 1)[1]
    starts, ends, pads = some(-6, 6, len(axes)), some(-6, 6, len(axes)), some(-1, 3, 2 * rank)
    spread = real(*[choice([1, length]) for length in x.shape[randint(0, rank) :]])

    def since(version, operator, settings, attributes={}, outputs=1):
        """Settings that were attributes before `version`, and are inputs from then on."""
        if opset < version:
            return operator, [x], {**settings, **attributes}, outputs
        arrays = [np.float32(v) if isinstance(v, float) else whole(v) for v in settings.values()]
        return operator, [x, *arrays], attributes, outputs

    return choice([
        (choice(["Softmax", "LogSoftmax", "Flatten"]), [x], maybe(axis=axis)),
        (choice(["Add", "Sub", "Mul", "Div", "Max", "Min", "Mean", "Sum", "PRelu"]), [x, spread], {}),
        (choice(["LeakyRelu", "Elu", "Selu", "HardSigmoid", "Swish"]), [x], maybe(alpha=0.3)),
        (choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]), [x], {}),
        ("BatchNormalization", [x, *real(3, channels), abs(real(channels))], maybe(epsilon=0.1)),
        ("InstanceNormalization", [x, *real(2, channels)], {"epsilon": 0.1}),
        ("LayerNormalization", [x, real(*x.shape[axis:])], {"axis": axis, "epsilon": 0.1}),
        ("LRN", [x], {"size": choice([1, 3, 5]), **maybe(alpha=0.5, beta=0.6, bias=2.0)}),
        ("Gemm", [real(3, 3), real(3, 3), real(*choice([[], [1], [3], [1, 3], [3, 1], [3, 3]]))],
            maybe(alpha=0.5, beta=2.0, transA=1, transB=1)),
        ("MatMul", [x, real(x.shape[-1], *some(1, 5, randint(0, 1)))], {}),
        ("Gather", [x, np.random.randint(-x.shape[axis], x.shape[axis], some(1, 3, randint(0, 2)))], {"axis": axis}),
        ("Transpose", [x], maybe(perm=random.sample(range(rank), rank))),
        ("Concat", [x, *real(randint(1, 6), *x.shape)], {"axis": axis}),
        ("Reshape", [x, whole(choice([[0, -1], [-1], [1, -1, x.shape[-1]], [0, 1, 1, -1, 1]]))], {}),
        ("Expand", [x, whole(some(1, 2, randint(0, 5)))], {}),
        ("Tile", [x, whole(some(1, 3, rank))], {}),
        (choice(["DepthToSpace", "SpaceToDepth"]), [real(2, 8, 4, 6)], {"blocksize": 2, **maybe(mode="CRD")}),
        ("Slice", [x, *map(whole, [starts, ends, axes, random.choices([-2, -1, 1, 3], k=len(axes))])], {}),
        since(10, "Slice", {"starts": starts, "ends": ends, "axes": axes}),
        since(11, "Pad", {"pads": pads, **maybe(value=1.5)}, maybe(mode=choice(["reflect", "edge", "wrap"]))),
        since(11, "Clip", {"min": choice([-1.0, 1.0]), **maybe(max=0.5)}),
        since(13, choice(["Squeeze", "Unsqueeze"]), maybe(axes=axes[:1])),
        since(13, "Split", maybe(split=[1, x.shape[axis] - 1]), {"axis": axis, **maybe(num_outputs=2)}, 2),
        since(13, "ReduceSum", maybe(axes=axes), maybe(keepdims=0, noop_with_empty_axes=1)),
        since(18, choice(["ReduceMean", "ReduceMax"]), maybe(axes=axes), maybe(keepdims=0)),
    ])  # fmt: skip


def valid_case():
    """Draws until ONNX's checker and ONNX Runtime accept one, and its result is not empty."""
    while True:
        opset = randint(7, 24)
        operator, inputs, attributes, outputs = (*choice([conv, pool, resize, other, other, other])(opset), 1)[:4]
        ports = [
            helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for i, x in enumerate(inputs)
        ]
        results = [helper.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
        node = helper.make_node(operator, [p.name for p in ports], [r.name for r in results], **attributes)
        graph = helper.make_graph([node], "case", ports, results)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
        try:
            onnx.shape_inference.infer_shapes(model, strict_mode=True)
            session = onnxruntime.InferenceSession(model.SerializeToString())
            answers = session.run(None, {port.name: np.asarray(x) for port, x in zip(ports, inputs)})
        except Exception:
            continue
        if all(answer.size > 0 for answer in answers):
            name = f"{operator}-{opset} {attributes} {[x.tolist() if x.dtype != 'f' else x.shape for x in inputs]}"
            return SimpleNamespace(name=name, model=model, data_sets=[(inputs, answers)], rtol=1e-3)


def main():
    program, seed = Path(sys.argv[1]).resolve(), int("".join(sys.argv[2:]) or 0)
    random.seed(seed)
    np.random.seed(seed)
    onnxruntime.set_default_logger_severity(4)
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in (valid_case() for _ in range(CASES)):
            for verdict, why in run(program, case, Path(folder)):
                counts[verdict] += 1
                if verdict != "passed":
                    print(verdict, case.name, why, flush=True)
    print(dict(counts))
    sys.exit(counts["FAILED"] > 0)


main()
