//! A stack as PyTorch code. Only numbers go into it, never a user's text.

use crate::compute::graph::Graph;
use crate::math::conv::{Activation, Conv, Direction, Geometry, PadMode};
use crate::math::op::{Op, Pool};
use crate::math::tensor::{Index, Shape, Tensor};

/// A module with `stack(x)`, for a graph with no branches.
pub fn pytorch(graph: &Graph) -> String {
    let (mut constants, mut body) = (String::new(), String::new());
    for (id, node) in graph.nodes() {
        let lines = match &node.op {
            Op::Conv(conv) => {
                let bias = list(conv.bias().values());
                let weights = nested(&torch_weights(conv));
                constants += &format!(
                    "weight{0} = torch.tensor({weights})\nbias{0} = torch.tensor({bias})\n\n",
                    id.0
                );
                conv_lines(conv, id.0)
            }
            op if op.is_magnitude() => {
                vec!["x = torch.linalg.vector_norm(x, dim=1, keepdim=True)".into()]
            }
            Op::Glue(_) | Op::MaxTaps(_) | Op::Unpool(_) => unreachable!("no layer of a stack"),
            Op::Pool(pool, geometry) => pool_lines(*pool, geometry),
            Op::Patches(geometry) => {
                let (mut lines, padding) = padded(geometry);
                let Shape { c, h, w, .. } = geometry.patches();
                let call = format!(
                    "F.unfold(x, {}, {}{padding})",
                    pair(geometry, |s| s.size),
                    steps(geometry)
                );
                lines.push(format!("x = {call}.reshape(-1, {c}, {h}, {w})"));
                lines
            }
        };
        body.extend(lines.iter().map(|line| format!("    {line}\n")));
    }
    let [input, output] = [crate::compute::graph::NodeId::INPUT, graph.last()]
        .map(|id| <[usize; 4]>::from(graph.shape(id)));
    format!(
        "import torch\nimport torch.nn.functional as F\n\n{constants}\ndef stack(x):\n    \
         \"\"\"Takes a float tensor of shape {input:?} and gives one of {output:?}.\"\"\"\n{body}    return x\n"
    )
}

fn conv_lines(conv: &Conv, id: usize) -> Vec<String> {
    let geometry = conv.geometry();
    let groups =
        if conv.groups() > 1 { format!(", groups={}", conv.groups()) } else { String::new() };
    let arguments = format!("x, weight{id}, {}{groups}", steps(geometry));
    let mut lines = match geometry.direction() {
        Direction::Forward => {
            let (mut lines, padding) = padded(geometry);
            lines.push(format!("x = F.conv2d({arguments}{padding}, bias=bias{id})"));
            lines
        }
        Direction::Transposed => {
            // PyTorch crops both sides alike, so crop, or extend, afterwards.
            let (input, output) = (conv.input(), conv.output());
            let sides = [(geometry.x(), input.w, output.w), (geometry.y(), input.h, output.h)].map(
                |(window, len, kept)| {
                    let full = (len - 1) * window.stride + window.span();
                    format!(
                        "{}, {}",
                        -(window.pad[0] as isize),
                        (kept + window.pad[0]) as isize - full as isize
                    )
                },
            );
            vec![
                format!("x = F.conv_transpose2d({arguments})"),
                format!("x = F.pad(x, ({})) + bias{id}[:, None, None]", sides.join(", ")),
            ]
        }
    };
    lines.extend(activation(conv.activation).map(|call| format!("x = {call}")));
    lines
}

fn pool_lines(pool: Pool, geometry: &Geometry) -> Vec<String> {
    let size = pair(geometry, |window| window.size);
    let (fill, call) = match pool {
        Pool::Max => {
            (", value=-torch.inf", format!("F.max_pool2d(x, {size}, {})", steps(geometry)))
        }
        Pool::Average => (
            "",
            format!("F.avg_pool2d(x, {size}, stride={})", pair(geometry, |window| window.stride)),
        ),
    };
    let is_padded = [geometry.y().pad, geometry.x().pad] != [[0; 2]; 2];
    is_padded.then(|| pad_line(geometry, fill)).into_iter().chain([format!("x = {call}")]).collect()
}

/// The line that pads first, if PyTorch's own argument cannot, or else that argument.
fn padded(geometry: &Geometry) -> (Vec<String>, String) {
    let is_even = [geometry.y(), geometry.x()].iter().all(|window| window.pad[0] == window.pad[1]);
    match geometry.pad_mode() {
        PadMode::Zeros if is_even => {
            (vec![], format!(", padding={}", pair(geometry, |window| window.pad[0])))
        }
        PadMode::Zeros => (vec![pad_line(geometry, "")], String::new()),
        mode => (vec![pad_line(geometry, &format!(", mode=\"{mode}\""))], String::new()),
    }
}

fn pad_line(geometry: &Geometry, fill: &str) -> String {
    let ([left, right], [top, bottom]) = (geometry.x().pad, geometry.y().pad);
    format!("x = F.pad(x, ({left}, {right}, {top}, {bottom}){fill})")
}

fn activation(activation: Activation) -> Option<String> {
    Some(match activation {
        Activation::None => return None,
        Activation::Relu
        | Activation::Relu6
        | Activation::Mish
        | Activation::Silu
        | Activation::Gelu => {
            format!("F.{activation}(x)")
        }
        Activation::Sigmoid | Activation::Tanh => format!("torch.{activation}(x)"),
        Activation::LeakyRelu { slope } => format!("F.leaky_relu(x, {})", number(slope)),
        Activation::Clip { low, high } => format!("x.clamp({}, {})", number(low), number(high)),
        Activation::HardSwish { a, b } => {
            format!("x * (x * {} + {}).clamp(0, 1)", number(a), number(b))
        }
    })
}

/// A transposed layer's weights are (C, O/groups, KH, KW) in PyTorch.
fn torch_weights(conv: &Conv) -> Tensor {
    let ours = conv.weights();
    let Shape { n: outputs, c: inputs, h, w } = ours.shape();
    let outputs = outputs / conv.groups();
    match conv.geometry().direction() {
        Direction::Forward => Tensor::clone(ours),
        Direction::Transposed => Tensor::from_fn(Shape::new(conv.input().c, outputs, h, w), |at| {
            ours[Index { n: at.n / inputs * outputs + at.c, c: at.n % inputs, ..at }]
        }),
    }
}

fn steps(geometry: &Geometry) -> String {
    format!(
        "stride={}, dilation={}",
        pair(geometry, |window| window.stride),
        pair(geometry, |window| window.dilation)
    )
}

fn pair(geometry: &Geometry, of: impl Fn(crate::math::conv::AxisWindow) -> usize) -> String {
    match [geometry.y(), geometry.x()].map(of) {
        [y, x] if y == x => y.to_string(),
        [y, x] => format!("({y}, {x})"),
    }
}

/// A line for each filter and input channel.
fn nested(weights: &Tensor) -> String {
    let shape = weights.shape();
    let slice = |n, c| {
        format!(
            "[{}]",
            weights.plane(n, c).chunks(shape.w).map(list).collect::<Vec<_>>().join(", ")
        )
    };
    let filter = |n| {
        format!(
            "    [{}],\n",
            (0..shape.c).map(|c| slice(n, c)).collect::<Vec<_>>().join(",\n     ")
        )
    };
    format!("[\n{}]", (0..shape.n).map(filter).collect::<String>())
}

fn list(values: &[f32]) -> String {
    format!("[{}]", values.iter().copied().map(number).collect::<Vec<_>>().join(", "))
}

fn number(value: f32) -> String {
    format!("{value:?}").replace("inf", "torch.inf").replace("NaN", "torch.nan")
}
