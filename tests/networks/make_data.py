"""Writes tests/data/networks: tiny models, each with an input and every layer's right answer.
ONNX Runtime gives the answers for ONNX files, and timm's own modules those for timm's folders.

    pip install onnx onnxruntime timm
    python tests/networks/make_data.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import timm
import torch
from onnx import helper, numpy_helper
from onnxruntime import quantization
from safetensors.torch import save_file
from timm.layers.grn import GlobalResponseNorm
from timm.models.resnet import BasicBlock, Bottleneck, ResNet

DATA = Path(__file__).parent.parent / "data" / "networks"
rng = np.random.default_rng(0)


class Graph:
    def __init__(self, opset, dims):
        self.opset, self.dims, self.nodes, self.constants = opset, dims, [], []

    def constant(self, value):
        value = np.asarray(value)
        value = value.astype("f") if value.dtype == np.float64 else value
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, operator, outputs, *inputs, **attributes):
        names = [i if isinstance(i, str) else self.constant(i) for i in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs.split(), **attributes))
        return outputs

    def norm(self, name, x, channels):
        return self("BatchNormalization", name, x, *rng.uniform(0.5, 1.5, (4, channels)) * [[1], [-0.2], [0.1], [1]])

    def model(self, outputs, lists_weights=False):
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.dims)]
        inputs[:0] = [helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in self.constants if lists_weights]
        graph = helper.make_graph(self.nodes, "tiny", inputs, [onnx.ValueInfoProto(name=o) for o in outputs], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)

    def save(self, name, shape, lists_weights=False, **options):
        x, names = weights(*shape, spread=1), [output for node in self.nodes for output in node.output]
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.log_severity_level = 3
        values = onnxruntime.InferenceSession(self.model(names).SerializeToString(), settings).run(None, {"x": x})
        answers = {n: v.astype("f") for n, v in zip(names, values) if not n.startswith("_")}
        onnx.save(self.model(names[-1:], lists_weights), folder(name, x, answers) / "model.onnx", **options)


def weights(*shape, spread=None):
    return (rng.standard_normal(shape) * (spread or (2 / np.prod(shape[1:])) ** 0.5)).astype("f")


def folder(name, x, answers):
    (DATA / name).mkdir(parents=True)
    np.save(DATA / name / "x.npy", x)
    np.savez_compressed(DATA / name / "answers.npz", **answers)
    return DATA / name


def classifier():
    """Batch norms, shortcuts, a squeeze and excitation, and a size that is worked out as it runs."""
    g = Graph(13, ["n", 3, "h", "w"])
    g("Conv", "stem", "x", weights(6, 3, 3, 3), strides=[2, 2], pads=[1] * 4)
    g("Relu", "stem_act", g.norm("stem_norm", "stem", 6))
    g("MaxPool", "pool", "stem_act", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    g("Conv", "a", "pool", weights(6, 1, 3, 3), group=6, pads=[2] * 4, dilations=[2, 2])
    g("Mul", "a_act", "a", g("Sigmoid", "a_gate", "a"))
    g("Conv", "b", "a_act", g("Cast", "_half", weights(6, 6, 1, 1).astype("e"), to=1), weights(6))
    g("Clip", "block", g("Add", "sum", g.norm("b_norm", "b", 6), "pool"), 0.0, 6.0)
    g("Conv", "squeeze", g("GlobalAveragePool", "mean", "block"), weights(6, 6, 1, 1))
    g("Mul", "excited", g("HardSigmoid", "gate", "squeeze"), "block")
    g("ReduceMean", "features", "excited", axes=[-1, -2])
    g("Unsqueeze", "_batch", g("Gather", "_n", g("Shape", "_shape", "features"), 0), [0])
    g("Reshape", "flat", "features", g("Concat", "_dims", "_batch", [-1], axis=0))
    g("Softmax", "classes", g("Gemm", "scores", "flat", weights(5, 6), weights(5), transB=1))
    g.save("classifier", (2, 3, 17, 22))


def mover():
    """Operators that move values, with tensors of ranks 2 to 5 between them. Its weights are external."""
    g = Graph(18, [1, 3, 6, 8])
    g("Conv", "conv", g("Pad", "mirrored", "x", [0, 0, 1, 2, 0, 0, 1, 0], mode="reflect"), weights(6, 3, 3, 3))
    g("Transpose", "turned", g("Reshape", "groups", "conv", [1, 2, 3, 6, 8]), perm=[0, 2, 1, 3, 4])
    g("Mul", "scaled", "turned", weights(3, 1, 1, 8, spread=1))
    g("Split", "left right", g("Reshape", "shuffled", "scaled", [0, -1, 6, 8]), [2, 4], axis=1)
    g("AveragePool", "small", "right", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    g("ConvTranspose", "up", "small", weights(4, 3, 3, 3), group=2, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1])
    g("Resize", "smooth", "small", "", "", [1, 4, 6, 8], mode="linear")
    g("Resize", "blocky", "small", "", [1.0, 1.0, 2.0, 2.0], nearest_mode="floor", coordinate_transformation_mode="asymmetric")
    g("Concat", "joined", "left", "up", "smooth", g("PRelu", "bent", "blocky", weights(4, 1, 1)), "x", axis=1)
    g("Slice", "sliced", "joined", [1, -1], [99, -99], [1, 3], [3, -2])
    g("Softmax", "soft", g("Reshape", "rows", "sliced", [1, 6, -1]), axis=1)
    g("Tanh", "y", g("MatMul", "product", g("Squeeze", "matrix", "soft", [0]), weights(24, 7)))
    g.save("mover", (1, 3, 6, 8), save_as_external_data=True, location="weights.bin", size_threshold=90)


def veteran():
    """Opset 7, with its weights listed as inputs."""
    g = Graph(7, [1, 3, 9, 10])
    g("Conv", "conv", "x", weights(5, 3, 2, 4), auto_pad="SAME_LOWER", strides=[2, 1])
    g("LRN", "response", g("LeakyRelu", "leaky", "conv", alpha=0.2), size=3, alpha=0.5)
    g("Sum", "sum", "conv", "leaky", g("Dropout", "dropped", "response"))
    g("Upsample", "large", g("Slice", "cut", "sum", starts=[1], ends=[7], axes=[3]), scales=[1.0, 1.0, 2.0, 1.0])
    g("Clip", "clipped", g("Pad", "padded", "large", pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.5), min=-1.0, max=2.0)
    g("Softmax", "y", g("AveragePool", "pooled", "clipped", kernel_shape=[3, 3], strides=[3, 3], auto_pad="SAME_UPPER"))
    g.save("veteran", (1, 3, 9, 10), lists_weights=True)


def last():
    """A ConvNeXt block, and other work on tensors whose channels are last."""
    g = Graph(20, [2, 3, 7, 9])
    g("Conv", "stem", "x", weights(6, 3, 3, 3), pads=[1] * 4)
    g("Transpose", "permuted", g("Conv", "depthwise", "stem", weights(6, 1, 3, 3), group=6, pads=[1] * 4), perm=[0, 2, 3, 1])
    g("LayerNormalization", "normed", "permuted", weights(6), weights(6))
    g("Gelu", "gelu", g("Add", "biased", g("MatMul", "wide", "normed", weights(6, 10)), weights(10)))
    g("Mul", "scaled", g("MatMul", "narrow", "gelu", weights(10, 6)), weights(7, 1, 6))
    g("Add", "block", "stem", g("Transpose", "back", "scaled", perm=[0, 3, 1, 2]))
    g("Concat", "joined", "gelu", "normed", axis=3)
    g("Pad", "padded", g("Slice", "sliced", "joined", [1, 2], [6, 16], [1, 3], [2, 3]), [0, 1, 0, 1, 0, 0, 2, 0])
    g("Resize", "smooth", "padded", "", [1.0, 2.0, 1.0, 1.0], mode="linear")
    g("MaxPool", "across", g("Softmax", "soft", "smooth", axis=2), kernel_shape=[2, 2])
    g("Add", "mixed", "permuted", g("Reshape", "refolded", "block", [2, 7, 9, 6]))
    g("Reshape", "tokens", "scaled", [2, 63, 6])
    g.norm("by_token", "tokens", 63)
    g("Mul", "y", "mixed", g("ReduceMean", "mean", "permuted", [1, 2]))
    g.save("last", (2, 3, 7, 9))


def attention():
    """Two heads over a grid of patches, then products of every rank, broadcast either way."""
    g = Graph(17, [1, 3, 6, 8])
    g("Transpose", "tokens", g("Reshape", "flat", g("Conv", "patches", "x", weights(6, 3, 2, 2), strides=[2, 2]), [1, 6, 12]), perm=[0, 2, 1])
    g("Reshape", "heads", g("MatMul", "qkv", g("Add", "placed", "tokens", weights(1, 12, 6)), weights(6, 18)), [1, 12, 3, 2, 3])
    g("Transpose", "parts", "heads", perm=[2, 0, 3, 1, 4])
    for i, name in enumerate("qkv"):
        g("Gather", name, "parts", i)
    g("Softmax", "attention", g("MatMul", "scores", "q", g("Transpose", "keys", "k", perm=[0, 1, 3, 2])))
    g("Reshape", "merged", g("Transpose", "turned", g("MatMul", "values", "attention", "v"), perm=[0, 2, 1, 3]), [1, 12, 6])
    g("MatMul", "projected", "merged", weights(6, 6))
    g("MatMul", "gram", "flat", "projected")
    g("MatMul", "left", weights(5, 1, 4, 12), "values")
    g("MatMul", "partial", g("Gather", "first", "parts", [0], axis=2), weights(2, 5, 3, 2))
    g("ReduceMean", "vector", "gram", axes=[0, 1], keepdims=0)
    g("MatMul", "column", "projected", "vector"), g("MatMul", "row", "vector", "flat"), g("MatMul", "dot", "vector", "vector")
    g("Gemm", "y", g("Squeeze", "matrix", "projected", [0]), "matrix", "vector", transA=1, alpha=0.5, beta=2.0)
    g("Gemm", "outer", "matrix", "matrix", transB=1)
    g.save("attention", (1, 3, 6, 8))


def dynamic():
    """Weights that are standardised from constants, and weights that are computed from the input."""
    g = Graph(15, [2, 4, 6, 7])
    raw = g.constant(weights(6, 4, 3, 3))
    g("Sub", "_centred", raw, g("ReduceMean", "_mean", raw, axes=[1, 2, 3]))
    g("Sqrt", "_deviation", g("ReduceMean", "_variance", g("Mul", "_squares", "_centred", "_centred"), axes=[1, 2, 3]))
    g("Conv", "standard", "x", g("Div", "_standard", "_centred", "_deviation"), pads=[1] * 4)
    statistics = np.ones(4), np.zeros(4), np.zeros(4), np.ones(4)
    g("BatchNormalization", "_normed _m _v", weights(1, 4, 6), *statistics, training_mode=1)
    g("Conv", "timm", "standard", g("Reshape", "_timm", "_normed", [4, 6, 1, 1]))
    g("ReduceMean", "gains", "standard", axes=[0, 2, 3], keepdims=0)
    g("Mul", "filters", g("Reshape", "per_filter", "gains", [6, 1, 1, 1]), weights(6, 2, 3, 2))
    g("Conv", "grouped", "x", "filters", "gains", group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1])
    g("ConvTranspose", "up", "standard", "filters", weights(6), group=3, strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0])
    g("Conv", "signal", g("Reshape", "rows", "x", [2, 4, 42]), g("Reshape", "taps", "filters", [3, 4, 6]), strides=[4])
    g("Conv", "y", "x", weights(6, 4, 1, 1), "gains")
    g.save("dynamic", (2, 4, 6, 7))


def stopped():
    """What cannot be computed, beside what can."""
    g = Graph(13, ["n", 3, "h", "w"])
    g("Relu", "before", g("Conv", "conv", "x", weights(4, 3, 3, 3)))
    g("Relu", "novel", "before", novelty=1)
    g("Relu", "after", g("Hardmax", "odd", "before"))
    onnx.save(g.model(["after"]), DATA / "stopped.onnx")


def indices() -> None:
    """Integers, truths and computed indices."""
    g = Graph(20, [2, 5, 4, 6])
    g("ArgMax", "mask", "x", axis=1, keepdims=0)
    g("Round", "coarse", "x")
    g("ArgMax", "first", "coarse", axis=3), g("ArgMin", "last", "coarse", axis=2, select_last_index=1)
    g("Gather", "painted", weights(5, 3), "mask")
    g("Or", "odd", g("Greater", "high", "x", 1.0), g("LessOrEqual", "low", "coarse", -1.0))
    g("Where", "logs", g("GreaterOrEqual", "positive", "x", 0.0), g("Sqrt", "_roots", "x"), g("Sign", "signs", "x"))
    g("ReduceSum", "counts", g("Cast", "ones", g("Xor", "either", "odd", "positive"), to=7), [2, 3])
    g("TopK", "best places", g("Reshape", "flat", "coarse", [2, 120]), [7])
    g("TopK", "worst rows", "x", [2], axis=2, largest=0)
    g("Sub", "signed", "places", 60)
    g("Div", "channels", "signed", 7), g("Mod", "pixels", "signed", 7), g("Mod", "rests", "signed", -7, fmod=1)
    g("GatherElements", "picked", g("Reshape", "values", "x", [2, 120]), "signed", axis=1)
    g("GatherND", "found", "values", g("Unsqueeze", "spots", "places", [2]), batch_dims=1)
    g("ScatterND", "assigned", "x", [[0, 1], [1, -1]], g("Gather", "maps", "coarse", 0, axis=1))
    g("Cast", "bytes", g("Mul", "scaled", g("Sigmoid", "shares", "x"), 255.0), to=2)
    g("Resize", "doubled", "bytes", "", [1.0, 1.0, 2.0, 2.0], mode="linear")
    g("ReduceL2", "lengths", "x", [1]), g("ReduceMin", "least", "x", [0, 2])
    g("Transpose", "grid", g("Slice", "planes", "x", [1], [3], [1]), perm=[0, 2, 3, 1])
    g("GridSample", "warped", "x", "grid")
    g("GridSample", "nearest", "x", "grid", mode="nearest", padding_mode="border", align_corners=1)
    g("GridSample", "mirrored", "x", "grid", padding_mode="reflection")
    g("MaxPool", "boxes", g("Unsqueeze", "volume", "x", [1]), kernel_shape=[2, 3, 2], strides=[2, 1, 2], pads=[1, 1, 0] * 2)
    g.save("indices", (2, 5, 4, 6))


def heads() -> None:
    """Attention and Einsum on tokens that are shifted and cut into windows."""
    g = Graph(23, [1, 3, 8, 12])
    g("Transpose", "pixels", g("Conv", "patches", "x", weights(8, 3, 2, 2), strides=[2, 2]), perm=[0, 2, 3, 1])
    g("Gather", "rolled", "pixels", [1, 2, 3, 4, 5, 0], axis=2)
    g("Transpose", "cut", g("Reshape", "blocks", "rolled", [2, 2, 2, 3, 8]), perm=[0, 2, 1, 3, 4])
    g("Relu", "windows", g("MatMul", "sums", g("Reshape", "gathered", "cut", [4, 6, 8]), weights(8, 8)))
    g("Attention", "causal", "windows", "gathered", "sums", q_num_heads=2, kv_num_heads=2, is_causal=1)
    g("MatMul", "shared", "causal", weights(8, 4))
    g("Attention", "masked", "causal", "shared", "shared", np.eye(6) == 0, q_num_heads=4, kv_num_heads=2, softcap=2.0)
    g("Einsum", "queries", "masked", weights(8, 2, 3), equation="abc,cde->abde")
    g("Einsum", "scores", "queries", "queries", equation="aecd,abcd->acbe")
    g("Einsum", "y", "scores", "masked", weights(8), equation="...hij,...jc,c")
    g.save("heads", (1, 3, 8, 12))


def answered(name: str, model: onnx.ModelProto, x: np.ndarray) -> None:
    """A model that another tool wrote, with an answer for each tensor that depends on its input."""
    every, layers = onnx.ModelProto(), {model.graph.input[0].name}
    every.CopyFrom(model)
    for node in model.graph.node:
        read = [*node.input, *(i for a in node.attribute for inner in a.g.node for i in inner.input)]
        if node.op_type != "Shape" and layers.intersection(read):
            layers.update(node.output[:1])
    names = sorted(layers - {model.graph.input[0].name})
    del every.graph.output[:]
    every.graph.output.extend(onnx.ValueInfoProto(name=layer) for layer in names)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = onnxruntime.InferenceSession(every.SerializeToString(), settings).run(None, {model.graph.input[0].name: x})
    onnx.save(model, folder(name, x, {n: v.astype("f") for n, v in zip(names, values)}) / "model.onnx")


def exported() -> None:
    """A ViT with its class token, behind a local response norm and ConvNeXt-V2's."""
    vit = timm.models.VisionTransformer((6, 8), 2, 4, 5, embed_dim=8, depth=1, num_heads=2, mlp_ratio=1)
    norms = torch.nn.LocalResponseNorm(3, 0.5), GlobalResponseNorm(4, channels_last=False)
    model, x = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1), *norms, vit).eval(), weights(1, 3, 6, 8, spread=1)
    for parameter in model.parameters():
        parameter.normal_(0, 0.5)
    with tempfile.NamedTemporaryFile() as file:
        torch.onnx.export(model, (torch.from_numpy(x),), file.name, dynamo=False, opset_version=17)
        answered("vit", onnx.load(file.name), x)


def quantised() -> None:
    """One float model in each of the three forms that ONNX Runtime's quantiser writes."""
    g, x = Graph(17, [1, 3, 8, 8]), weights(1, 3, 8, 8, spread=1)
    g("Relu", "stem", g("Conv", "sums", "x", weights(6, 3, 3, 3), weights(6), pads=[1] * 4))
    g("Add", "block", "stem", g("Conv", "inner", "stem", weights(6, 1, 3, 3), group=6, pads=[1] * 4))
    g("Concat", "joined", g("Mul", "gated", "block", g("Sigmoid", "gate", "block")), "stem", axis=1)
    g("Flatten", "flat", g("GlobalAveragePool", "mean", g("MaxPool", "pool", "joined", kernel_shape=[2, 2])))
    g("Softmax", "y", g("Gemm", "scores", g("MatMul", "hidden", "flat", weights(12, 7)), weights(5, 7), weights(5), transB=1))
    model = g.model([])
    model.graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 5]))

    class Fainter(quantization.CalibrationDataReader):
        """So that the input itself is clipped."""

        def __init__(self) -> None:
            self.inputs = iter([{"x": x * np.float32(0.7)}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.inputs, None)

    unsigned = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(model, source)
        for name, form, types in [("qdq", "QDQ", {}), ("qoperator", "QOperator", unsigned)]:
            quantization.quantize_static(source, target, Fainter(), quantization.QuantFormat[form], per_channel=not types, **types)
            answered(name, onnx.load(target), x)
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
        answered("ranged", onnx.load(target), x)


def timm_folder(name, architecture, model, modules):
    for norm in (m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
        for tensor, low in [(norm.weight, 0.8), (norm.bias, -0.1), (norm.running_mean, -0.1), (norm.running_var, 0.5)]:
            tensor.uniform_(low, low + 0.4)
    x, answers = weights(1, 3, 19, 33, spread=1), {}
    for module in modules:
        model.get_submodule(module).register_forward_hook(lambda _, __, y, key=module: answers.update({key: y.numpy().copy()}))
    tensors = {key: value.half() if value.is_floating_point() else value for key, value in model.state_dict().items()}
    model.load_state_dict(tensors)
    model.eval()(torch.from_numpy(x))
    path = folder(name, x, answers)
    save_file(tensors, path / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.5, 0.25, 2.0]}}
    (path / "config.json").write_text(json.dumps(config) + "\n")


shutil.rmtree(DATA, ignore_errors=True)
classifier(), mover(), veteran(), stopped()
torch.manual_seed(0)
torch.set_grad_enabled(False)
small = dict(channels=(4, 4, 8, 8), num_classes=7, zero_init_last=False)
names = ["maxpool", "layer1.0.conv1", "layer2.0.downsample", "layer2.0", "layer3", "layer4.0.bn2", "global_pool", "fc"]
timm_folder("resnet", "resnet18", ResNet(BasicBlock, (1, 2, 1, 1), **small), names)
deep = dict(stem_type="deep", stem_width=4, avg_down=True, cardinality=2, base_width=32)
timm_folder("resnext", "resnext50d_32x4d", ResNet(Bottleneck, (1, 1, 1, 1), **small, **deep), names)
stages = [["ds_r1_k3_s1_c8"], *([f"ir_r{r}_k3_s{s}_e2_c8"] for r, s in [(2, 2), (1, 2), (1, 2), (1, 1), (1, 2), (1, 1)])]
blocks = timm.models._efficientnet_builder.decode_arch_def(stages)
mobile = timm.models.EfficientNet(blocks, num_classes=7, num_features=16, stem_size=16, act_layer=torch.nn.ReLU6)
timm_folder("mobilenet", "mobilenetv2_100", mobile, ["bn1", "blocks.0.0", "blocks.1.0.bn2", "blocks.1.1", "blocks.4", "bn2", "classifier"])
last(), attention(), dynamic()
indices(), heads(), exported(), quantised()
