//! How an engine makes its input from the picture or tensor that it is given.

use std::sync::Arc;

use strum::VariantArray;

use super::measure::relative_error;
use crate::diagnose::numbers::number;
use crate::diagnose::{Fault, Line};
use crate::math::tensor::{Index, Shape, Tensor};

/// The means and deviations that are in wide use, for values from 0 to 1.
const USUAL: [[[f64; 3]; 2]; 6] = [
    [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]],
    [[0.0; 3], [1.0; 3]],
    [[0.5; 3], [0.5; 3]],
    [[0.0; 3], [1.0 / 255.0; 3]],
    [[0.485, 0.456, 0.406], [1.0 / 255.0; 3]],
    [[0.481_454_66, 0.457_827_5, 0.408_210_73], [0.268_629_54, 0.261_302_58, 0.275_777_11]],
];

/// Where the values are put.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(super) enum Arrangement {
    Right,
    ChannelsLast,
    ChannelsFirst,
    Transposed,
    UpsideDown,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Preparation {
    pub is_reversed: bool,
    /// For each channel of the result.
    pub lines: Vec<Line>,
    pub arrangement: Arrangement,
}

/// What both engines start from, and what we make of it.
pub(super) struct Intake {
    source: Arc<Tensor>,
    /// Whether `source` is a picture, with values from 0 to 1.
    pub is_picture: bool,
    pub ours: Preparation,
}

impl Intake {
    /// `input` is what the model takes for `frame`.
    pub(super) fn new(frame: &Arc<Tensor>, input: &Arc<Tensor>, is_picture: bool) -> Self {
        let fitted = |is_reversed| {
            let ours = Preparation::between(frame, input, is_reversed);
            (relative_error(&ours.apply(frame), input) < 1e-5).then_some(ours)
        };
        let can_fit = is_picture && frame.shape() == input.shape();
        match can_fit.then(|| fitted(false).or_else(|| fitted(true))).flatten() {
            Some(ours) => Self { source: frame.clone(), is_picture, ours },
            None => {
                let lines = vec![Line::IDENTITY; input.shape().c];
                let ours =
                    Preparation { is_reversed: false, lines, arrangement: Arrangement::Right };
                Self { source: input.clone(), is_picture: false, ours }
            }
        }
    }

    pub(super) fn input(&self, preparation: &Preparation) -> Arc<Tensor> {
        Arc::new(preparation.apply(&self.source))
    }

    /// Ours, with the values in other places.
    pub(super) fn rearranged(&self) -> impl Iterator<Item = Preparation> {
        let shape = self.source.shape();
        let all = Arrangement::VARIANTS[1..].iter().filter(move |it| it.changes(shape));
        all.map(|&arrangement| Preparation { arrangement, ..self.ours.clone() })
    }

    /// The preparations that people take by mistake, the likeliest first.
    pub(super) fn suspects(&self) -> Vec<Preparation> {
        let each =
            |change: &dyn Fn(Line) -> Line| self.ours.lines.iter().map(|&it| change(it)).collect();
        let mut scalings: Vec<Vec<Line>> = vec![self.ours.lines.clone()];
        for factor in [255.0, 1.0 / 255.0] {
            scalings.push(each(&|line| Line { factor: line.factor * factor, ..line }));
        }
        if self.is_picture {
            // Bytes, with the deviation multiplied where it should divide.
            scalings.push(each(&|Line { factor, offset }| Line {
                factor: 255.0 / factor,
                offset: offset / factor.powi(2),
            }));
            scalings.extend(USUAL.map(|[mean, deviation]| {
                let line =
                    |c: usize| Line { factor: 1.0 / deviation[c], offset: -mean[c] / deviation[c] };
                (0..self.ours.lines.len()).map(|c| line(c % 3)).collect()
            }));
        }
        let mut all = Vec::new();
        for lines in scalings {
            let plain = Preparation { lines, ..self.ours.clone() };
            let before = Preparation { is_reversed: !plain.is_reversed, ..plain.clone() };
            let after = Preparation {
                lines: plain.lines.iter().rev().copied().collect(),
                ..before.clone()
            };
            for suspect in [plain, before, after] {
                let is_like = |other: &Preparation| other.is_like(&suspect);
                if !is_like(&self.ours) && !all.iter().any(is_like) {
                    all.push(suspect);
                }
            }
        }
        all.extend(self.rearranged());
        all
    }

    pub(super) fn fault(&self, theirs: &Preparation) -> Fault {
        match theirs.arrangement {
            Arrangement::Right if theirs.is_reversed == self.ours.is_reversed => Fault::InputScaled,
            Arrangement::Right => Fault::ChannelsReversed,
            _ => Fault::InputLayout,
        }
    }

    /// What sets `theirs` apart from ours, in a sentence or a few.
    pub(super) fn describe(&self, theirs: &Preparation) -> String {
        let mut sentences = Vec::from_iter(theirs.arrangement.describe().map(String::from));
        let mut lines = theirs.lines.clone();
        if theirs.is_reversed != self.ours.is_reversed {
            let [got, wanted] = if theirs.is_reversed { ["BGR", "RGB"] } else { ["RGB", "BGR"] };
            sentences.push(match self.is_picture && lines.len() == 3 {
                true => format!("The other engine's input is {got}, and the model takes {wanted}."),
                false => {
                    "The other engine's input has its channels in reverse, as BGR for RGB.".into()
                }
            });
            let reversed: Vec<_> = lines.iter().rev().copied().collect();
            if are_alike(&reversed, &self.ours.lines) {
                lines = reversed;
            }
        }
        if !are_alike(&lines, &self.ours.lines) {
            sentences.push(if self.is_picture {
                self.normalisation(&lines)
            } else {
                scaling(&lines)
            });
        }
        sentences.join(" ")
    }

    fn normalisation(&self, lines: &[Line]) -> String {
        let statistics = |lines: &[Line], top: f64| -> [Vec<f64>; 2] {
            let means = lines.iter().map(|line| tidy(-line.offset / line.factor, 1e-5) * top);
            [means.collect(), lines.iter().map(|line| top / line.factor).collect()]
        };
        let [our_mean, our_deviation] = statistics(&self.ours.lines, 1.0);
        let is_of_bytes = lines.iter().all(|line| line.factor.abs() > 20.0);
        let top = if is_of_bytes { 255.0 } else { 1.0 };
        let [mean, deviation] = statistics(lines, top);
        let are = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(&a, &b)| is_near(a, b, 0.0));
        let inverse: Vec<_> = deviation.iter().map(|it| it.recip()).collect();
        let has_ours = |deviation: &[f64]| are(deviation, &our_deviation);
        let is_plain = are(&mean, &[0.0; 4]) && are(&deviation, &[1.0; 4]);
        let lacks_255 = is_of_bytes && (is_plain || has_ours(&deviation) || has_ours(&inverse));
        let notes = [
            (lacks_255, " The division by 255 is missing."),
            (
                has_ours(&inverse) && !has_ours(&deviation),
                " It multiplies by std where it should divide.",
            ),
        ];
        format!(
            "The other engine takes (v − mean) / std of values from 0 to {top}, with mean {} and std {}. \
             Here the values are from 0 to 1, with mean {} and std {}.{}",
            listed(&mean),
            listed(&deviation),
            listed(&our_mean),
            listed(&our_deviation),
            notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect::<String>()
        )
    }
}

impl Preparation {
    /// The lines that fit best.
    fn between(source: &Tensor, input: &Tensor, is_reversed: bool) -> Self {
        let shape = source.shape();
        let line = |c: usize| {
            let from = source.plane(0, if is_reversed { shape.c - 1 - c } else { c });
            let points = || from.iter().zip(input.plane(0, c));
            let [low, high] = [
                points().min_by(|a, b| a.0.total_cmp(b.0)),
                points().max_by(|a, b| a.0.total_cmp(b.0)),
            ]
            .map(|point| point.map_or([0.0; 2], |(&x, &y)| [x, y].map(f64::from)));
            let factor = (high[1] - low[1]) / (high[0] - low[0]);
            Line { factor, offset: low[1] - factor * low[0] }
        };
        Self {
            is_reversed,
            lines: (0..shape.c).map(line).collect(),
            arrangement: Arrangement::Right,
        }
    }

    fn apply(&self, source: &Tensor) -> Tensor {
        let shape = source.shape();
        Tensor::from_fn(shape, |at| {
            let at = self.arrangement.source(shape, at);
            let c = if self.is_reversed { shape.c - 1 - at.c } else { at.c };
            self.lines[at.c].apply(source[Index { c, ..at }].into()) as f32
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_turned_alike = self.is_reversed == other.is_reversed || self.lines.len() == 1;
        is_turned_alike && are_alike(&self.lines, &other.lines)
    }
}

impl Arrangement {
    fn changes(self, shape: Shape) -> bool {
        match self {
            Self::Right => false,
            Self::ChannelsLast | Self::ChannelsFirst => shape.c > 1 && shape.area() > 1,
            Self::Transposed => shape.h > 1 && shape.w > 1,
            Self::UpsideDown => shape.h > 1,
        }
    }

    /// The right element that is found `at` this place.
    fn source(self, shape: Shape, at: Index) -> Index {
        let Shape { c, h, w, .. } = shape;
        let pixel = at.y * w + at.x;
        let of = |c, pixel: usize| Index { c, y: pixel / w, x: pixel % w, ..at };
        match self {
            Self::Right => at,
            Self::ChannelsLast => of((at.c * h * w + pixel) % c, (at.c * h * w + pixel) / c),
            Self::ChannelsFirst => of((pixel * c + at.c) / (h * w), (pixel * c + at.c) % (h * w)),
            Self::Transposed => Index { y: pixel % h, x: pixel / h, ..at },
            Self::UpsideDown => Index { y: h - 1 - at.y, ..at },
        }
    }

    fn describe(self) -> Option<&'static str> {
        Some(match self {
            Self::Right => return None,
            Self::ChannelsLast => {
                "The other engine's input lies with its channels last (nhwc), and is read with them first (nchw)."
            }
            Self::ChannelsFirst => {
                "The other engine's input lies with its channels first (nchw), and is read with them last (nhwc)."
            }
            Self::Transposed => "The other engine's input has its rows and columns exchanged.",
            Self::UpsideDown => "The other engine's input is upside down.",
        })
    }
}

fn scaling(lines: &[Line]) -> String {
    let factors: Vec<_> = lines.iter().map(|line| line.factor).collect();
    let offsets: Vec<_> =
        lines.iter().map(|line| tidy(line.offset, 1e-4 * line.factor.abs())).collect();
    let plus = offsets.iter().any(|&it| it != 0.0).then(|| format!(", plus {}", listed(&offsets)));
    let are_all = |factor: f64| factors.iter().all(|&it| is_near(it, factor, 0.0));
    let note = if are_all(255.0) { " The division by 255 is missing." } else { "" };
    let (factors, plus) = (listed(&factors), plus.unwrap_or_default());
    format!("The other engine's input is ours times {factors}{plus}.{note}")
}

/// A fit leaves a little of what is really zero.
fn tidy(value: f64, noise: f64) -> f64 {
    if value.abs() < noise { 0.0 } else { value }
}

fn is_near(a: f64, b: f64, floor: f64) -> bool {
    (a - b).abs() <= 2e-4 * a.abs().max(floor)
}

fn are_alike(a: &[Line], b: &[Line]) -> bool {
    let is_alike = |(a, b): (&Line, &Line)| {
        is_near(a.factor, b.factor, 0.0) && is_near(a.offset, b.offset, a.factor.abs())
    };
    a.iter().zip(b).all(is_alike)
}

/// One number, or one for each channel.
fn listed(values: &[f64]) -> String {
    let texts: Vec<_> = values.iter().map(|&value| number(value as f32)).collect();
    match values.iter().all(|&value| is_near(value, values[0], 0.0)) {
        true => texts[0].clone(),
        false => format!("({})", texts.join(", ")),
    }
}
