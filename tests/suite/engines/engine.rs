//! Small random networks, and an engine for them in plain loops that share nothing with convscope's.

use std::collections::BTreeMap;

use convscope::diagnose::Fault;
use convscope::math::tensor::{Array, Index, Shape, Tensor};
use convscope::model::import::{Attribute, Model, Step};
use fastrand::Rng;
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    F32,
    F16Weights,
    Tf32,
    F16,
    Bf16,
    /// As ncnn has it.
    Bf16Truncated,
    F16Sums,
    Int8,
    WinogradF32,
    WinogradF16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Flipped,
    NoPadding,
    NoBias,
    LastTerm,
    OneWeight,
    Scaled,
    /// A few outputs are overwritten.
    Race,
    /// An activation is left out.
    Skipped,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Conv {
        weights: Tensor,
        bias: Vec<f32>,
        stride: usize,
        groups: usize,
    },
    /// The gain, offset, mean and variance.
    BatchNorm([Vec<f32>; 4]),
    LeakyRelu(f32),
    Add,
    MaxPool,
    GlobalAverage,
}

/// Tensor 0 is the input, and tensor i + 1 the result of layer i.
#[derive(Clone, Debug)]
pub struct Layer {
    pub kind: Kind,
    pub inputs: Vec<usize>,
}

pub fn random_network(rng: &mut Rng, input: Shape) -> Vec<Layer> {
    let (mut layers, mut channels, mut size) = (Vec::<Layer>::new(), input.c, input.h.min(input.w));
    let push =
        |layers: &mut Vec<Layer>, kind| layers.push(Layer { kind, inputs: vec![layers.len()] });
    for _ in 0..rng.usize(2..=5) {
        let (start, is_residual) = (layers.len(), !layers.is_empty() && rng.u8(..3) == 0);
        let outputs = if is_residual { channels } else { rng.usize(4..=12) };
        let is_depthwise = start > 0 && outputs == channels && rng.bool();
        let stride = if !is_residual && size > 10 && rng.u8(..4) == 0 { 2 } else { 1 };
        let taps = if is_depthwise || rng.u8(..4) > 0 { 3 } else { 1 };
        let groups = if is_depthwise { channels } else { 1 };
        push(
            &mut layers,
            conv(rng, Shape::new(outputs, channels / groups, taps, taps), stride, groups),
        );
        (channels, size) = (outputs, size / stride);
        if rng.u8(..3) == 0 {
            let ranges = [(0.5, 1.5), (-0.3, 0.3), (-0.5, 0.5), (0.5, 2.0)];
            let each = |(low, high): (f32, f32)| {
                (0..channels).map(|_| low + (high - low) * rng.f32()).collect()
            };
            push(&mut layers, Kind::BatchNorm(ranges.map(each)));
        }
        if is_residual {
            layers.push(Layer { kind: Kind::Add, inputs: vec![layers.len(), start] });
        }
        if rng.u8(..5) > 0 {
            push(&mut layers, Kind::LeakyRelu(if rng.bool() { 0.0 } else { 0.1 }));
        }
        if size > 10 && rng.u8(..5) == 0 {
            push(&mut layers, Kind::MaxPool);
            size /= 2;
        }
    }
    if rng.u8(..4) == 0 {
        push(&mut layers, Kind::GlobalAverage);
        push(&mut layers, conv(rng, Shape::new(100, channels, 1, 1), 1, 1));
    }
    layers
}

fn conv(rng: &mut Rng, shape: Shape, stride: usize, groups: usize) -> Kind {
    let size = (6.0 / (shape.c * shape.area()) as f32).sqrt();
    let weights = Tensor::random(shape, rng.u64(..)).map(|weight| weight * size);
    Kind::Conv { weights, bias: (0..shape.n).map(|_| rng.f32() - 0.4).collect(), stride, groups }
}

/// Tensor i is called `t{i}`.
pub fn model(layers: &[Layer], input: Shape) -> Model {
    let mut constants = BTreeMap::new();
    let step = |(i, layer): (usize, &Layer)| {
        let numbers = |name: &str, values: &[f32]| {
            (name.to_owned(), Attribute::Numbers(Array::real(vec![values.len()], values.into())))
        };
        let list = |values: &Vec<f32>| Array::real(vec![values.len()], values.clone());
        let (operator, attributes, operands) = match &layer.kind {
            Kind::Conv { weights, bias, stride, groups } => {
                let attributes = vec![
                    numbers("pads", &[(weights.shape().h / 2) as f32; 4]),
                    numbers("strides", &[*stride as f32; 2]),
                    numbers("group", &[*groups as f32]),
                ];
                let dims = <[usize; 4]>::from(weights.shape()).into();
                ("Conv", attributes, vec![Array::real(dims, weights.values().into()), list(bias)])
            }
            Kind::BatchNorm(lists) => {
                ("BatchNormalization", vec![], lists.iter().map(list).collect())
            }
            Kind::LeakyRelu(0.0) => ("Relu", vec![], vec![]),
            Kind::LeakyRelu(slope) => ("LeakyRelu", vec![numbers("alpha", &[*slope])], vec![]),
            Kind::Add => ("Add", vec![], vec![]),
            Kind::MaxPool => (
                "MaxPool",
                ["kernel_shape", "strides"].map(|it| numbers(it, &[2.0; 2])).into(),
                vec![],
            ),
            Kind::GlobalAverage => ("GlobalAveragePool", vec![], vec![]),
        };
        let mut step = Step::default();
        step.inputs.extend(layer.inputs.iter().map(|input| format!("t{input}")));
        for (number, operand) in operands.into_iter().enumerate() {
            step.inputs.push(format!("c{i}.{number}"));
            constants.insert(format!("c{i}.{number}"), operand);
        }
        step.outputs.push(format!("t{}", i + 1));
        step.attributes.extend(attributes);
        Step { operator: operator.into(), ..step }
    };
    let steps = layers.iter().enumerate().map(step).collect();
    Model {
        opset: 17,
        input: "t0".into(),
        input_dims: Some(<[usize; 4]>::from(input).map(Some).into()),
        outputs: vec![format!("t{}", layers.len())],
        steps,
        constants: constants.into_iter().collect(),
        ..Model::default()
    }
}

impl Numbers {
    pub const USUAL: [Self; 9] = [
        Self::F32,
        Self::F16Weights,
        Self::Tf32,
        Self::F16,
        Self::Bf16,
        Self::F16Sums,
        Self::Int8,
        Self::WinogradF32,
        Self::WinogradF16,
    ];

    fn store(self, value: f32) -> f32 {
        match self {
            Self::F16 | Self::F16Sums | Self::WinogradF16 => f16::from_f32(value).to_f32(),
            Self::Bf16 => bf16::from_f32(value).to_f32(),
            Self::Bf16Truncated => f32::from_bits(value.to_bits() & !0xffff),
            _ => value,
        }
    }

    /// Runs of `together` values share a scale.
    fn operands(self, tensor: &Tensor, together: usize, are_weights: bool) -> Tensor {
        let mut tensor = tensor.clone();
        for run in tensor.values_mut().chunks_mut(together) {
            let step = run.iter().fold(1e-20_f32, |peak, value| peak.max(value.abs())) / 127.0;
            for value in run {
                *value = match self {
                    Self::Int8 => (*value / step).round() * step,
                    Self::Tf32 => f32::from_bits((value.to_bits() + 0x1000) & !0x1fff),
                    Self::F16Weights if are_weights => Self::F16.store(*value),
                    _ => self.store(*value),
                };
            }
        }
        tensor
    }
}

impl Flaw {
    pub fn of(kind: &Kind) -> &'static [Self] {
        use Flaw::*;
        match kind {
            Kind::Conv { weights, .. } if weights.shape().h == 1 => {
                &[NoBias, LastTerm, OneWeight, Scaled, Race]
            }
            Kind::Conv { .. } => &[Flipped, NoPadding, NoBias, LastTerm, OneWeight, Scaled, Race],
            Kind::LeakyRelu(_) => &[Skipped],
            _ => &[Race],
        }
    }

    /// The faults that can compute the same.
    pub fn names(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Flipped => &[WeightsFlipped, WeightsOther],
            Self::NoPadding => &[PadOffset],
            Self::NoBias => &[BiasMissing, OutputScaled, InputScaled],
            Self::LastTerm => &[SumShort, TailChannels, WeightsOther],
            Self::OneWeight => &[WeightsOther],
            Self::Scaled => &[OutputScaled, InputScaled, WeightsOther],
            Self::Race => &[],
            Self::Skipped => &[Activation],
        }
    }
}

impl Kind {
    pub fn run(&self, inputs: &[&Tensor], numbers: Numbers, flaw: Option<Flaw>) -> Tensor {
        let (x, store) = (inputs[0], |value| numbers.store(value));
        let Shape { h, w, .. } = x.shape();
        let mut output = match self {
            Self::Conv { weights, bias, stride, groups } => {
                let mut weights = weights.clone();
                let filter = weights.values().len() / bias.len();
                let taps = weights.shape().area();
                match flaw {
                    Some(Flaw::Flipped) => {
                        weights.values_mut().chunks_mut(taps).for_each(<[f32]>::reverse)
                    }
                    Some(Flaw::LastTerm) => {
                        weights.values_mut().chunks_mut(filter).for_each(|it| it[filter - 1] = 0.0)
                    }
                    Some(Flaw::OneWeight) => weights.values_mut()[filter + 1] += 0.5,
                    _ => {}
                }
                let weights = numbers.operands(&weights, filter, true);
                let x = numbers.operands(x, x.values().len(), false);
                let pad = if flaw == Some(Flaw::NoPadding) { 0 } else { weights.shape().h / 2 };
                let sums = convolve(&x, &weights, [*stride, *groups, pad], numbers);
                let factor = if flaw == Some(Flaw::Scaled) { 1.25 } else { 1.0 };
                let bias = |c: usize| if flaw == Some(Flaw::NoBias) { 0.0 } else { store(bias[c]) };
                Tensor::from_fn(sums.shape(), |at| (sums[at] + bias(at.c)) * factor)
            }
            Self::BatchNorm(lists) => Tensor::from_fn(x.shape(), |at| {
                let [gain, offset, mean, variance] = lists.each_ref().map(|list| store(list[at.c]));
                (x[at] - mean) / (variance + 1e-5).sqrt() * gain + offset
            }),
            Self::LeakyRelu(_) if flaw == Some(Flaw::Skipped) => x.clone(),
            Self::LeakyRelu(slope) => x.clone().map(|value| value.max(slope * value)),
            Self::Add => Tensor::from_fn(x.shape(), |at| x[at] + inputs[1][at]),
            Self::MaxPool => Tensor::from_fn(Shape { h: h / 2, w: w / 2, ..x.shape() }, |at| {
                let window =
                    (0..4).map(|k| x[Index { y: 2 * at.y + k / 2, x: 2 * at.x + k % 2, ..at }]);
                window.fold(f32::MIN, f32::max)
            }),
            Self::GlobalAverage => Tensor::from_fn(Shape { h: 1, w: 1, ..x.shape() }, |at| {
                x.plane(at.n, at.c).iter().sum::<f32>() / (h * w) as f32
            }),
        };
        if flaw == Some(Flaw::Race) {
            let (mut rng, values) = (Rng::with_seed(0), output.values_mut());
            for _ in 0..1 + values.len() / 300 {
                values[rng.usize(..values.len())] = 1.0 + 2.0 * rng.f32();
            }
        }
        output.map(store)
    }
}

fn convolve(
    input: &Tensor,
    weights: &Tensor,
    [stride, groups, pad]: [usize; 3],
    numbers: Numbers,
) -> Tensor {
    let (shape, filters) = (input.shape(), weights.shape());
    let [h, w] = [shape.h, shape.w].map(|len| len.div_ceil(stride));
    let read = |c: usize, y: usize, x: usize| {
        let (y, x) = (y.wrapping_sub(pad), x.wrapping_sub(pad));
        if y < shape.h && x < shape.w { input[Index::new(0, c, y, x)] } else { 0.0 }
    };
    let output = Shape::new(1, filters.n, h, w);
    if matches!(numbers, Numbers::WinogradF32 | Numbers::WinogradF16)
        && [filters.h, stride, groups] == [3, 1, 1]
    {
        return winograd(read, weights, output, numbers);
    }
    Tensor::from_fn(output, |at| {
        let first = at.c / (filters.n / groups) * filters.c;
        Shape { n: 1, ..filters }.indices().fold(0.0, |sum, tap| {
            let value = read(first + tap.c, at.y * stride + tap.y, at.x * stride + tap.x);
            let sum = sum + value * weights[Index { n: at.c, ..tap }];
            if numbers == Numbers::F16Sums { numbers.store(sum) } else { sum }
        })
    })
}

/// F(4×4, 3×3), which stores what it has transformed.
fn winograd(
    read: impl Fn(usize, usize, usize) -> f32,
    weights: &Tensor,
    shape: Shape,
    numbers: Numbers,
) -> Tensor {
    const OF_INPUT: [[f32; 6]; 6] = [
        [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
        [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
        [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
    ];
    // The polynomials are evaluated at these points, and at infinity.
    let points = [0.0_f32, 1.0, -1.0, 2.0, -2.0];
    let power = |point: usize, k: usize, last: usize| {
        points.get(point).map_or(f32::from(k == last), |it| it.powi(k as i32))
    };
    let of_filter = |i: usize, k: usize| power(i, k, 2) / [4.0, -6.0, -6.0, 24.0, 24.0, 1.0][i];
    let transform = |matrix: &dyn Fn(usize, usize) -> f32,
                     len: usize,
                     value: &dyn Fn(usize, usize) -> f32|
     -> [f32; 36] {
        let term = |at: usize, k: usize| {
            matrix(at / 6, k / len) * matrix(at % 6, k % len) * value(k / len, k % len)
        };
        std::array::from_fn(|at| numbers.store((0..len * len).map(|k| term(at, k)).sum()))
    };
    let (channels, mut output) = (weights.shape().c, Tensor::filled(shape, 0.0));
    let filters: Vec<_> = weights
        .values()
        .chunks(9)
        .map(|it| transform(&of_filter, 3, &|y, x| it[3 * y + x]))
        .collect();
    for corner in (Shape { c: 1, ..shape }).indices().filter(|at| at.y % 4 == 0 && at.x % 4 == 0) {
        let tile =
            |c| transform(&|i, k| OF_INPUT[i][k], 6, &|y, x| read(c, corner.y + y, corner.x + x));
        let tiles: Vec<_> = (0..channels).map(tile).collect();
        for (c, filter) in filters.chunks(channels).enumerate() {
            let sum =
                |k: usize| tiles.iter().zip(filter).map(|(tile, filter)| tile[k] * filter[k]).sum();
            let sums: [f32; 36] = std::array::from_fn(|k| numbers.store(sum(k)));
            for (y, x) in (0..16).map(|k| (k / 4, k % 4)) {
                let at = Index::new(0, c, corner.y + y, corner.x + x);
                if shape.contains(at) {
                    output[at] =
                        (0..36).map(|k| power(k / 6, y, 3) * power(k % 6, x, 3) * sums[k]).sum();
                }
            }
        }
    }
    output
}
