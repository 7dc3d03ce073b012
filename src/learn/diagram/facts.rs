//! What every step's sentences and code may say about its layer.

use std::collections::BTreeSet;

use super::parts::total;
use crate::draw::display::number;
use crate::learn::stage::{Stage, short};
use crate::math::conv::{Activation, Conv, Direction, Geometry};

pub(crate) fn tell_layer(stage: &mut Stage, conv: &Conv) {
    let (weights, activation) = (conv.weights(), conv.activation);
    tell_geometry(stage, conv.geometry());
    stage.fact("O", conv.output().c);
    stage.fact("groups", conv.groups());
    stage.fact("reads", weights.shape().c);
    stage.fact("terms", weights.shape().c * weights.shape().area());
    stage.facts.set_count("outputs", conv.output().count());
    stage.facts.set_count("macs", conv.macs());
    stage.facts.set_count("weights", weights.shape().count());

    let sum = |weights: &[f32]| total(&Vec::from_iter(weights.iter().map(|&weight| (1.0, weight))));
    let slices = || (0..weights.shape().c).map(|c| weights.plane(0, c));
    stage.fact("weight_sum", short(sum(&Vec::from_iter(slices().flatten().copied()))));
    stage.fact("balanced", slices().all(|slice| sum(slice) == 0.0));
    let is_biased = conv.bias().values().iter().any(|&bias| bias != 0.0);
    stage.fact("biased", is_biased);
    stage.fact("activated", activation != Activation::None);
    stage.fact("activation", activation.title());

    let total = if is_biased { "total + bias[o]" } else { "total" };
    let parameters = String::from_iter(activation.parameters().iter().map(|it| format!(", {it}")));
    let call = |of: &str| match activation {
        Activation::None => of.into(),
        _ => format!("{}({of}{parameters})", activation.name()),
    };
    stage.fact("finished", call(total));
    let curve = match activation {
        Activation::Relu => "max(v, 0)".into(),
        Activation::Relu6 => "min(max(v, 0), 6)".into(),
        Activation::LeakyRelu { slope } => format!("v if v > 0 else {slope} * v"),
        _ => call("v"),
    };
    stage.fact("curve", curve);
}

pub(super) fn tell_geometry(stage: &mut Stage, geometry: &Geometry) {
    let (input, matrix, y, x) = (geometry.input(), geometry.patches(), geometry.y(), geometry.x());
    let counts = [
        ("H", input.h),
        ("W", input.w),
        ("C", input.c),
        ("OH", matrix.h),
        ("OW", matrix.w),
        ("KH", y.size),
        ("KW", x.size),
        ("taps", geometry.tap_count()),
        ("rows", matrix.area()),
        ("columns", matrix.c),
        ("sy", y.stride),
        ("sx", x.stride),
        ("dy", y.dilation),
        ("dx", x.dilation),
        ("top", y.pad[0]),
        ("left", x.pad[0]),
        ("bottom", y.pad[1]),
        ("right", x.pad[1]),
        ("span_y", y.span()),
        ("span_x", x.span()),
        ("unread", unread(geometry)),
    ];
    counts.into_iter().for_each(|(name, count)| stage.fact(name, count));
    stage.fact("padded", y.pad != [0; 2] || x.pad != [0; 2]);
    stage.fact("strided", y.stride > 1 || x.stride > 1);
    stage.fact("factor", number::significant(matrix.count() as f64 / input.count() as f64, 2));
}

/// The pixels of a channel that no window covers.
fn unread(geometry: &Geometry) -> usize {
    if geometry.direction() == Direction::Transposed {
        return 0;
    }
    let (input, out) = (geometry.input(), geometry.output(1));
    let axes = [(geometry.y(), input.h, out.h), (geometry.x(), input.w, out.w)];
    let [rows, columns] = axes.map(|(window, len, outputs)| {
        let taps =
            (0..outputs).flat_map(|at| (0..window.size).map(move |k| window.position(at, k)));
        BTreeSet::from_iter(taps.filter_map(|at| geometry.pad_mode().source(at, len))).len()
    });
    input.area() - rows * columns
}
