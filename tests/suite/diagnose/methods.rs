//! Seeded trials on kernels that come by their sums in other ways: Winograd's, in int8, or from
//! 16-bit parts. A right one passes under its name, and one with a flaw does not.

use convscope::diagnose::{Fault, Method, Verdict};
use convscope::math::conv::Activation;
use convscope::math::reference;
use convscope::math::tensor::{Index, Shape, Tensor};
use fastrand::Rng;

use super::machine::{Narrow, pick};
use super::subtle::{Filters, Picture, Setup, gap, normal};
use super::trials::run_seeds;

/// Lavin and Gray's F(4×4, 3×3).
const INPUT: [&[f32]; 6] = [
    &[4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    &[0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    &[0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    &[0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    &[0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    &[0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
const FILTER: [&[f32]; 6] = [
    &[0.25, 0.0, 0.0],
    &[-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    &[-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    &[1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    &[1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    &[0.0, 0.0, 1.0],
];
const OUTPUT: [&[f32]; 4] = [
    &[1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    &[0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
    &[0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
    &[0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
];

fn setup(rng: &mut Rng) -> Setup {
    let channels = pick(rng, &[3, 8, 16, 19, 64]);
    let (shape, filters) = (
        Shape::new(1, channels, 16, rng.usize(14..20)),
        Shape::new(rng.usize(4..9), channels, 3, 3),
    );
    let picture = pick(rng, &[Picture::Noise, Picture::Rectified, Picture::Photo]);
    let kind = pick(rng, &[Filters::Normal, Filters::HeavyTailed]);
    let mut setup = Setup::new(rng, shape, picture, filters, kind);
    let bias = (0..filters.n).map(|_| 0.1 * normal(rng)).collect();
    let activation =
        pick(rng, &[Activation::None, Activation::None, Activation::Relu, Activation::Silu]);
    setup.conv = setup.conv.with_bias(bias).unwrap().with_activation(activation);
    setup.label += &format!(", {activation}");
    setup
}

fn padded(input: &Tensor, c: usize, y: usize, x: usize) -> f32 {
    let at = Index::new(0, c, y.wrapping_sub(1), x.wrapping_sub(1));
    if input.shape().contains(at) { input[at] } else { 0.0 }
}

fn finished(setup: &Setup, mut sum: impl FnMut(Index) -> f32) -> Tensor {
    let conv = &setup.conv;
    Tensor::from_fn(conv.output(), |at| {
        conv.activation.apply((sum(at) + conv.bias().values()[at.c]).into()) as f32
    })
}

/// Tries the right output of `run`, and then one with a flaw of several times its rounding.
/// Says whether the right one passed under a method that `is_named`.
fn trial(
    seed: u64,
    (mut setup, rng): (Setup, &mut Rng),
    run: impl Fn(&Setup) -> Tensor,
    is_named: impl Fn(Method) -> bool,
) -> Result<bool, String> {
    let (output, exact) = (run(&setup), reference::conv(&setup.conv, &setup.input));
    let diagnosis = setup.diagnose(&output);
    // A ReLU may leave next to nothing, which cannot show a method.
    let is_dead = output.values().iter().filter(|&&value| value != 0.0).count() < 32;
    let is_excused = is_dead && diagnosis.fault().is_none();
    if !diagnosis.is_right() && !is_excused {
        return Err(setup.failure(seed, "right", &diagnosis));
    }
    let is_named = matches!(diagnosis.verdict, Verdict::Rounding(it) if is_named(it.method));

    let (right, noise) = (setup.conv.clone(), gap(&output, &exact, None));
    let (way, weights) = (rng.u8(..4), right.weights());
    let last = weights.shape().c - 1;
    setup.conv = right.with_weights(Tensor::from_fn(weights.shape(), |at| match way {
        0 if (at.c, at.y, at.x) == (last, 2, 2) => 0.0,
        1 => 1.1 * weights[at],
        2 if at.n == 0 => weights[Index { x: 2 - at.x, ..at }],
        _ => weights[at],
    }));
    let mut faulty = run(&setup);
    setup.conv = right;
    if way == 3 {
        let count = faulty.values().len();
        (0..count / 20)
            .for_each(|_| faulty.values_mut().swap(rng.usize(..count), rng.usize(..count)));
    }
    let diagnosis = setup.diagnose(&faulty);
    let is_smooth = setup.label.starts_with("Photo");
    let holds = match &diagnosis.verdict {
        // Scaled weights are a scaled input.
        Verdict::Fault(it) if way == 1 && it.faults().any(|it| it == Fault::InputScaled) => true,
        Verdict::Fault(finding) => gap(&finding.predicted, &faulty, None) < 2.0 * noise,
        // A listed fault that stands clear of the method's errors is named, or said to come near.
        Verdict::Unknown(_) => {
            way > 0
                || is_smooth
                || gap(&faulty, &output, None) < 8.0 * noise
                || diagnosis.explanation().contains("comes near")
        }
        _ => gap(&faulty, &output, None) < 3.0 * noise,
    };
    if holds { Ok(is_named) } else { Err(setup.failure(seed, way, &diagnosis)) }
}

#[test]
fn winograd_is_named_and_excuses_no_flaw() {
    let named = run_seeds(12, &[], |seed| {
        let mut rng = Rng::with_seed(12_000_000 + seed);
        let narrow = pick(&mut rng, &[Narrow::F16, Narrow::F16, Narrow::F16, Narrow::Bf16]);
        let [steps, sums, stored] = [0; 3].map(|_| if rng.bool() { narrow } else { Narrow::No });
        // M · square · Mᵀ, rounded after each side or only at the end.
        let transform = |matrix: &[&[f32]], square: &[f32]| {
            let side = |rows: &[f32], narrow: Narrow| -> Vec<f32> {
                let dot =
                    |a: &[f32], b: &[f32]| narrow.of(a.iter().zip(b).map(|(a, b)| a * b).sum());
                matrix
                    .iter()
                    .flat_map(|line| rows.chunks(line.len()).map(move |row| dot(line, row)))
                    .collect()
            };
            side(&side(square, steps), narrow)
        };
        let run = |setup: &Setup| {
            let (weights, shape) = (setup.conv.weights(), setup.conv.output());
            let filters: Vec<_> =
                weights.values().chunks(9).map(|it| transform(&FILTER, it)).collect();
            let mut sums_of = Tensor::filled(shape, 0.0);
            for tile in Shape::new(1, 1, shape.h.div_ceil(4), shape.w.div_ceil(4)).indices() {
                let patch = |c| {
                    let pixel = |k: usize| {
                        narrow.of(padded(&setup.input, c, 4 * tile.y + k / 6, 4 * tile.x + k % 6))
                    };
                    transform(&INPUT, &(0..36).map(pixel).collect::<Vec<_>>())
                };
                let patches: Vec<_> = (0..weights.shape().c).map(patch).collect();
                for o in 0..shape.c {
                    let mut products = [0.0; 36];
                    for (c, patch) in patches.iter().enumerate() {
                        let filter = &filters[o * patches.len() + c];
                        (0..36).for_each(|k| {
                            products[k] = sums.of(products[k] + filter[k] * patch[k])
                        });
                    }
                    for (k, sum) in transform(&OUTPUT, &products).into_iter().enumerate() {
                        let at = Index::new(0, o, 4 * tile.y + k / 4, 4 * tile.x + k % 4);
                        if shape.contains(at) {
                            sums_of[at] = sum;
                        }
                    }
                }
            }
            finished(setup, |at| sums_of[at]).map(|value| stored.of(value))
        };
        let is_named = |method| matches!(method, Method::Winograd { tile: 4, .. });
        trial(seed, (setup(&mut rng), &mut rng), run, is_named)
    });
    assert!(named > 7, "only {named} were named");
}

/// To 8 bits that cover `room` times the range of the values.
fn quantised(values: &[f32], room: f32, is_symmetric: bool) -> Vec<f32> {
    let (low, high) = values.iter().fold((0.0_f32, 0.0_f32), |(a, b), &it| (a.min(it), b.max(it)));
    let step = room * if is_symmetric { high.max(-low) / 127.0 } else { (high - low) / 255.0 };
    let first = if is_symmetric { -127.0 } else { (room * low / step).round() };
    let last = if is_symmetric { 127.0 } else { first + 255.0 };
    values.iter().map(|value| (value * (1.0 / step)).round().clamp(first, last) * step).collect()
}

#[test]
fn int8_is_named_and_excuses_no_flaw() {
    let named = run_seeds(16, &[], |seed| {
        let mut rng = Rng::with_seed(13_000_000 + seed);
        let [by_filter, is_symmetric, has_grid] = [0; 3].map(|_| rng.bool());
        let setup = setup(&mut rng);
        // To clip over 1% of the input is no rounding, and a photo's extremes are whole areas.
        let values = setup.input.values();
        let (tight, plain) =
            (quantised(values, 0.83, is_symmetric), quantised(values, 1.0, is_symmetric));
        let ends = [f32::min, f32::max].map(|end| tight.iter().copied().fold(0.0, end));
        let clipped = plain.iter().filter(|&&it| it < ends[0] || it > ends[1]).count();
        let tight = if clipped > values.len() / 100 { 2.1 } else { 0.83 };
        let room = pick(&mut rng, &[None, Some(1.0), Some(1.37), Some(tight)]);
        let run = |setup: &Setup| {
            let (weights, mut input) = (setup.conv.weights(), setup.input.clone());
            let run = weights.values().len() / if by_filter { weights.shape().n } else { 1 };
            let rounded = weights.values().chunks(run).flat_map(|it| quantised(it, 1.0, true));
            let conv = setup.conv.with_weights(Tensor::new(weights.shape(), rounded.collect()));
            if let Some(room) = room {
                input = Tensor::new(input.shape(), quantised(input.values(), room, is_symmetric));
            }
            let output = reference::conv(&conv, &input);
            match has_grid {
                true => Tensor::new(output.shape(), quantised(output.values(), 1.1, is_symmetric)),
                false => output,
            }
        };
        trial(seed, (setup, &mut rng), run, |method| matches!(method, Method::Int8(_)))
    });
    assert!(named > 13, "only {named} were named");
}

#[test]
fn partial_sums_in_f16_are_named_and_excuse_no_flaw() {
    let named = run_seeds(16, &[], |seed| {
        let mut rng = Rng::with_seed(14_000_000 + seed);
        let setup = setup(&mut rng);
        let filter = Shape { n: 1, ..setup.conv.weights().shape() };
        let size = pick(
            &mut rng,
            &[4, 9, 16, filter.c, filter.count().div_ceil(2), filter.count().div_ceil(5)],
        );
        let (within, mut taps) =
            (pick(&mut rng, &[Narrow::No, Narrow::F16]), Vec::from_iter(filter.indices()));
        if rng.bool() {
            taps.sort_by_key(|tap| (tap.y, tap.x));
        }
        let run = |setup: &Setup| {
            finished(setup, |at| {
                let product = |tap: &Index| {
                    let value = padded(&setup.input, tap.c, at.y + tap.y, at.x + tap.x);
                    Narrow::F16.of(value)
                        * Narrow::F16.of(setup.conv.weights()[Index { n: at.c, ..*tap }])
                };
                let part = |taps: &[Index]| {
                    taps.iter().fold(0.0, |sum, tap| within.of(sum + product(tap)))
                };
                taps.chunks(size).map(|taps| Narrow::F16.of(part(taps))).sum()
            })
        };
        trial(seed, (setup, &mut rng), run, |method| method == Method::PartialSums)
    });
    assert!(named > 12, "only {named} were named");
}
