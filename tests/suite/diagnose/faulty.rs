//! Kernels with bugs, as plain loops over flat buffers. They share nothing with the hypotheses.

use convscope::diagnose::Fault;
use convscope::math::conv::{Activation, Conv, Geometry, PadMode};
use convscope::math::tensor::{Index, Shape, Tensor};
use half::{bf16, f16};

/// A fault, and a number that picks among the ways to have it.
pub type Bug = (Fault, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    F32,
    F16Output,
    Bf16Output,
    F16Operands,
    F16Sums,
}

impl Arithmetic {
    pub fn store(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            Self::Bf16Output => bf16::from_f32(value).to_f32(),
            _ => f16::from_f32(value).to_f32(),
        }
    }

    fn operand(self, value: f32) -> f32 {
        if matches!(self, Self::F16Operands | Self::F16Sums) { self.store(value) } else { value }
    }

    fn partial(self, value: f32) -> f32 {
        if self == Self::F16Sums { self.store(value) } else { value }
    }
}

fn way(bugs: &[Bug], fault: Fault, ways: usize) -> Option<usize> {
    bugs.iter().find(|bug| bug.0 == fault).map(|bug| bug.1 % ways)
}

pub fn conv(conv: &Conv, input: &Tensor, bugs: &[Bug], arithmetic: Arithmetic) -> Tensor {
    let way = |fault, ways| way(bugs, fault, ways);
    let Shape { n: outputs, c: inputs, h: kh, w: kw } = conv.weights().shape();
    let weight = |o: usize, c: usize, mut ky: usize, mut kx: usize| {
        let (mut o, mut c) = (o, c);
        if way(Fault::WeightsFlipped, 1).is_some() {
            (ky, kx) = (kh - 1 - ky, kw - 1 - kx);
        }
        if way(Fault::LanesTransposed, 1).is_some() {
            (o, c) = (o - o % 4 + c % 4, c - c % 4 + o % 4);
            if o >= outputs || c >= inputs {
                return 0.0;
            }
        }
        conv.weights().values()[match way(Fault::WeightsOrder, 3) {
            Some(0) => ((o * kh + ky) * kw + kx) * inputs + c,
            Some(1) => ((ky * kw + kx) * inputs + c) * outputs + o,
            Some(_) => ((c * outputs + o) * kh + ky) * kw + kx,
            None if way(Fault::WeightsTransposed, 1).is_some() => {
                ((o * inputs + c) * kw + kx) * kh + ky
            }
            None => ((o * inputs + c) * kh + ky) * kw + kx,
        }]
    };
    let others = ["none", "relu", "leaky_relu:0.3", "clip:-1,1", "sigmoid", "silu", "relu6"];
    let activation: Activation = match way(Fault::Activation, others.len() + 1) {
        Some(other) if other < others.len() => others[other].parse().unwrap(),
        _ => conv.activation,
    };
    let bias_last = way(Fault::Activation, others.len() + 1) == Some(others.len());
    let read = reader(conv.geometry(), input, bugs);
    let output = Tensor::from_fn(conv.output(), |at| {
        let group = if way(Fault::GroupsIgnored, 1).is_some() {
            0
        } else if way(Fault::GroupsInterleaved, 1).is_some() {
            at.c % conv.groups()
        } else {
            at.c / (outputs / conv.groups())
        };
        let mut sum = 0.0;
        let dropped = |c: usize| match inputs {
            1 => group >= conv.groups() & !3,
            _ => c >= inputs & !3,
        };
        for c in (0..inputs).filter(|&c| way(Fault::TailChannels, 2) != Some(0) || !dropped(c)) {
            for (ky, kx) in (0..kh).flat_map(|ky| (0..kw).map(move |kx| (ky, kx))) {
                let x = arithmetic.operand(read(at, group * inputs + c, ky, kx));
                sum = arithmetic.partial(
                    sum + arithmetic.partial(x * arithmetic.operand(weight(at.c, c, ky, kx))),
                );
            }
        }
        // As a product of im2col's rows and the filters, whose last tile of K is not guarded.
        let (terms, pixels) = (inputs * kh * kw, Shape { c: 1, ..conv.output() });
        let tile =
            way(Fault::SumOverrun, 3).filter(|_| conv.groups() == 1).map_or(1, |way| 4 << way);
        for k in terms..terms.next_multiple_of(tile) {
            let (pixel, tap) = (pixels.offset(Index { c: 0, ..at }) + k / terms, k % terms);
            if let Some(&weight) = conv.weights().values().get(at.c * terms + k)
                && pixel < pixels.count()
            {
                let x = read(pixels.index(pixel), tap / kw / kh, tap / kw % kh, tap % kw);
                sum = arithmetic.partial(sum + arithmetic.operand(x) * arithmetic.operand(weight));
            }
        }
        let times = match way(Fault::BiasRepeated, 3) {
            _ if way(Fault::BiasMissing, 1).is_some() => 0,
            Some(way) => [2, inputs.div_ceil(4), inputs][way],
            None => 1,
        };
        let bias = arithmetic.operand(conv.bias().values()[at.c]) * times as f32;
        let activate = |sum: f32| activation.apply(arithmetic.partial(sum).into()) as f32;
        arithmetic.store(if bias_last { activate(sum) + bias } else { activate(sum + bias) })
    });
    let written = if way(Fault::TailChannels, 2) == Some(1) { outputs & !3 } else { outputs };
    leave_tails(moved(output, bugs), bugs, written)
}

fn moved(output: Tensor, bugs: &[Bug]) -> Tensor {
    let shape @ Shape { c, h, w, .. } = output.shape();
    let pitch = w.next_multiple_of(16);
    let padded =
        output.values().chunks(w).flat_map(|row| row.iter().copied().chain(vec![0.0; pitch - w]));
    if way(bugs, Fault::RowPitch, 2) == Some(1) && h > 2 && w >= 4 && pitch <= 8 * w {
        return Tensor::new(shape, padded.take(shape.count()).collect());
    }
    Tensor::from_fn(shape, |at| match way(bugs, Fault::OutputMoved, 4) {
        Some(0) => output[Index { y: h - 1 - at.y, ..at }],
        Some(1) => output[Index { y: (at.y * w + at.x) % h, x: (at.y * w + at.x) / h, ..at }],
        Some(2) => output[Index { c: (at.c + 1) % c, ..at }],
        Some(_) if at.x + 1 == w => 0.0,
        Some(_) => output[Index { x: at.x + 1, ..at }],
        None => output[at],
    })
}

pub fn patches(geometry: &Geometry, input: &Tensor, bugs: &[Bug]) -> Tensor {
    let (kw, taps, read) = (geometry.x().size, geometry.tap_count(), reader(geometry, input, bugs));
    let output = Tensor::from_fn(geometry.patches(), |at| {
        read(at, at.c / taps, at.c % taps / kw, at.c % kw)
    });
    let channels = input.shape().c;
    leave_tails(
        output,
        bugs,
        taps * way(bugs, Fault::TailChannels, 1).map_or(channels, |_| channels & !3),
    )
}

/// ggml's im2col before its fix, writing `im2col-rows` in a shuffled order over `stale`.
pub fn ggml_im2col(
    geometry: &Geometry,
    input: &Tensor,
    stale: f32,
    rng: &mut fastrand::Rng,
) -> Vec<f32> {
    let (kh, kw, out, read) =
        (geometry.y().size, geometry.x().size, geometry.patches(), reader(geometry, input, &[]));
    let mut memory = vec![stale; out.count()];
    let mut items: Vec<_> =
        Shape { c: input.shape().c, w: out.w * kw * kh, ..out }.indices().collect();
    rng.shuffle(&mut items);
    for Index { n, c, y, x: item } in items {
        let step = out.w * if kh > 1 { kw } else { 1 };
        let (kx, ky, x) = (item / step, item % step / out.w, item % out.w);
        let address = ((n * out.h + y) * out.w + x) * out.c + c * kw * kh + ky * kw + kx;
        if let Some(value) = memory.get_mut(address) {
            *value = read(Index::new(n, 0, y, x), c, ky, kx);
        }
    }
    memory
}

/// What tap (ky, kx) of an output pixel reads in one channel.
fn reader<'a>(
    geometry: &'a Geometry,
    input: &'a Tensor,
    bugs: &'a [Bug],
) -> impl Fn(Index, usize, usize, usize) -> f32 + 'a {
    let way = |fault, ways| way(bugs, fault, ways);
    let (mut sy, mut sx) = (geometry.y(), geometry.x());
    match way(Fault::AxesSwapped, 3) {
        Some(0) => (sy.stride, sx.stride) = (sx.stride, sy.stride),
        Some(1) => (sy.dilation, sx.dilation) = (sx.dilation, sy.dilation),
        Some(_) => (sy.pad, sx.pad) = (sx.pad, sy.pad),
        None => {}
    }
    for window in [&mut sy, &mut sx] {
        window.stride = way(Fault::StrideIgnored, 1).map_or(window.stride, |_| 1);
        window.dilation = way(Fault::DilationIgnored, 1).map_or(window.dilation, |_| 1);
        window.pad[0] = way(Fault::PadOffset, 2).map_or(window.pad[0], |way| way * window.pad[1]);
    }
    let modes = [PadMode::Zeros, PadMode::Replicate, PadMode::Reflect, PadMode::Circular];
    let mode = way(Fault::PadMode, 4).map_or(geometry.pad_mode(), |way| modes[way]);
    let inside = move |i: i64, len: usize| {
        let len = len as i64;
        let i = match mode {
            PadMode::Zeros => i,
            PadMode::Replicate => i.max(0).min(len - 1),
            PadMode::Reflect if i >= len => 2 * len - 2 - i,
            PadMode::Reflect => i.abs(),
            PadMode::Circular => (i + 8 * len) % len,
        };
        (0..len).contains(&i).then_some(i)
    };
    let Shape { c: channels, h, w, .. } = input.shape();
    move |at, c, ky, kx| {
        let y = (at.y * sy.stride + ky * sy.dilation) as i64 - sy.pad[0] as i64;
        let x = (at.x * sx.stride + kx * sx.dilation) as i64 - sx.pad[0] as i64;
        let is_in_tile = |tile: i64| {
            let holds = |i: i64, own: usize, stride: usize| {
                let first = own as i64 / tile * tile;
                (first * stride as i64..(first + tile) * stride as i64).contains(&i)
            };
            holds(y, at.y, sy.stride) && holds(x, at.x, sx.stride)
        };
        if way(Fault::TileSeam, 2).is_some_and(|way| !is_in_tile(4 << way)) {
            return 0.0;
        }
        let x = if way(Fault::RowWrap, 1).is_some() { Some(x) } else { inside(x, w) };
        let Some((y, x)) = inside(y, h).zip(x) else { return 0.0 };
        let pixel = y * w as i64 + x;
        if way(Fault::RowWrap, 2) == Some(0) && !(0..(h * w) as i64).contains(&pixel) {
            return 0.0;
        }
        let n = way(Fault::BatchIgnored, 1).map_or(at.n, |_| 0);
        let c = way(Fault::ChannelsReversed, 1).map_or(c, |_| channels - 1 - c);
        let [n, c, channels, area] = [n, c, channels, h * w].map(|v| v as i64);
        let address = match way(Fault::InputLayout, 2) {
            Some(0) => (n * area + pixel) * channels + c,
            Some(_) => ((n * ((channels + 3) / 4) + c / 4) * area + pixel) * 4 + c % 4,
            None => (n * channels + c) * area + pixel,
        };
        let address = match way(Fault::RowPitch, 2) {
            Some(0) if h > 2 => {
                address / w as i64 * w.next_multiple_of(4) as i64 + address % w as i64
            }
            _ => address,
        };
        let value = input.values().get(address as usize).copied().unwrap_or(0.0);
        match way(Fault::InputScaled, 2) {
            Some(0) => value * (2.0 + c as f32 / 4.0),
            Some(_) => value * 2.0 - input.values()[0].abs().min(9.0),
            None => value,
        }
    }
}

fn leave_tails(mut output: Tensor, bugs: &[Bug], written_channels: usize) -> Tensor {
    let shape = output.shape();
    let stale = [0.0, f32::NAN, -7.0][bugs.first().map_or(0, |bug| bug.1 / 16 % 3)];
    for at in shape.indices() {
        let skipped = match way(bugs, Fault::TailPixels, 3) {
            Some(0) => shape.w > 4 && at.x >= shape.w & !3,
            Some(1) => shape.w > 2 && at.x >= shape.w & !1,
            Some(_) => shape.area() > 8 && at.y * shape.w + at.x >= shape.area() & !7,
            None => false,
        };
        if skipped || at.c >= written_channels {
            output[at] = stale;
        }
    }
    output
}
