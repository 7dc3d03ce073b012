use std::fmt;

use serde::{Deserialize, Serialize};

use super::large::LARGE_BIAS;
use crate::base::wording::counted;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::op::Op;
use crate::math::tensor::{Precision, Shape, Tensor};
use crate::model::filter::Preset;
use crate::model::scene::{Kind, Layer, Scene, Shapes, Weights};

/// One layer to try a kernel on. Its input is always the same noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub input: Shape,
    pub precision: Precision,
    /// Its own kernel does not count.
    pub layer: Layer,
}

/// The sizes of a layer that kernels have limits on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Extent {
    pub maps: usize,
    /// Of each sum.
    pub terms: usize,
    /// Of all the images of the output.
    pub pixels: usize,
}

impl Extent {
    pub(super) fn of(Case { input, layer, .. }: &Case) -> Option<Self> {
        let (output, [height, width]) = (layer.output(*input).ok()?, layer.size);
        let terms = match layer.kind {
            Kind::Patches => 1,
            _ => layer.weights_shape(input.c).ok()?.c * height * width,
        };
        Some(Self { maps: output.c, terms, pixels: output.n * output.area() })
    }
}

impl Case {
    pub fn new(layer: &Layer, input: Shape, precision: Precision) -> Self {
        Self { input, precision, layer: Layer { kernel: Kernel::Auto, ..layer.clone() } }
    }

    /// See [`Scene::layers_to_check`].
    pub fn of_scene(scene: &Scene, shapes: &Shapes) -> Vec<(Kernel, Self)> {
        let layers = scene.layers_to_check(shapes).into_iter();
        let case = |layer: &Layer, input| Self::new(layer, input, scene.precision);
        layers.map(|(_, layer, input)| (layer.kernel.clone(), case(&layer, input))).collect()
    }

    /// With stock weights and bias, so that cases which differ only in those are equal.
    pub fn with_any_values(mut self) -> Self {
        let has_bias = self.layer.bias.iter().any(|&bias| bias != 0.0);
        self.layer.bias = vec![f32::from(has_bias)];
        self.layer.weights = Weights::Preset(Preset::Random.into());
        self
    }

    pub fn op(&self) -> Option<Op> {
        self.layer.bare_op(self.input).ok()
    }

    /// Quicker to make, for when only its sizes and settings matter.
    pub(super) fn op_without_weights(&self) -> Option<Op> {
        self.layer.op_with_weights(self.input, |shape| Tensor::filled(shape, 0.0).into()).ok()
    }

    /// Multiply-adds or copies. For what is no layer at all, the most there can be.
    pub(super) fn operations(&self) -> usize {
        Extent::of(self)
            .map_or(usize::MAX, |it| it.maps.saturating_mul(it.pixels).saturating_mul(it.terms))
    }

    /// Roughly what it takes to run and to judge, in multiply-adds.
    pub(super) fn cost(&self) -> usize {
        let outputs = self.layer.output(self.input).map_or(0, |shape| shape.count());
        self.operations()
            .saturating_add(outputs.saturating_add(self.input.count()).saturating_mul(16))
    }

    pub(super) fn set_random_bias(&mut self, maps: usize) {
        self.layer.bias = Tensor::random(Shape::new(maps, 1, 1, 1), 2).into_values();
    }

    pub fn is_taken_by(&self, kernel: &Kernel) -> bool {
        self.faults_for(kernel) == Some(0)
    }

    /// How many of the kernel's conditions it breaks. `None` if it is no layer at all.
    pub fn faults_for(&self, kernel: &Kernel) -> Option<usize> {
        let op = self.op_without_weights()?;
        let Kernel::Described(kernel) = kernel else { return Some(0) };
        Some(
            kernel.refusals(&op).ok()?.len()
                + usize::from(!kernel.precisions().contains(&self.precision)),
        )
    }

    /// Large enough for sums to reach the top of ReLU6.
    pub fn values(&self) -> Tensor {
        Tensor::random(self.input, 1).map(|value| self.precision.round(8.0 * value))
    }

    /// With a smaller input, down to about `operations`. At first each side loses a multiple of
    /// 16, so that its last tile stays as full as it was.
    pub(super) fn cropped(&self, kernel: &Kernel, operations: usize) -> Self {
        let steps = std::iter::successors(Some(self.clone()), |case| {
            let input @ Shape { n, h, w, .. } = case.input;
            let cut = |lost: fn(usize) -> usize| {
                let mut both =
                    [Shape { h: h - lost(h), ..input }, Shape { w: w - lost(w), ..input }];
                both.sort_by_key(|shape| shape.h.max(shape.w));
                both
            };
            let smaller = [Shape { n: n.min(2), ..input }]
                .into_iter()
                .chain(cut(|side| side / 32 * 16))
                .chain(cut(|side| side / 2));
            case.op_without_weights().filter(|op| op.operations() > operations)?;
            let mut smaller = smaller.map(|input| Self { input, ..case.clone() });
            smaller.find(|next| next.input != input && next.is_taken_by(kernel))
        });
        steps.last().expect("the first is always there")
    }
}

/// It leaves out the settings that are as plain as can be.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Layer { kind, size: [height, width], maps, groups, pad, pad_mode, activation, .. } =
            self.layer;
        write!(f, "input {}, {height}×{width} ", self.input)?;
        match kind {
            Kind::Conv | Kind::Transposed => {
                write!(f, "{}, {}", kind.title().to_lowercase(), counted(maps, "map"))?
            }
            Kind::Patches => f.write_str("patches")?,
            _ => f.write_str(&kind.title().to_lowercase())?,
        }
        let pair = |name, [y, x]: [usize; 2]| ([y, x] != [1, 1]).then(|| format!("{name} {y},{x}"));
        let settings = [
            (kind.has_maps() && groups > 1).then(|| format!("{groups} groups")),
            pair("stride", self.layer.stride),
            pair("dilation", self.layer.dilation),
            match pad {
                Padding::Sides([0, 0, 0, 0]) => None,
                Padding::Sides([top, left, bottom, right]) => {
                    Some(format!("pad {top},{left},{bottom},{right}"))
                }
                Padding::Same => Some("pad same".into()),
            },
            (pad_mode != PadMode::Zeros).then(|| pad_mode.to_string()),
            (kind.has_weights() && self.layer.bias.iter().any(|&bias| bias != 0.0)).then(|| {
                if self.layer.bias[0] >= LARGE_BIAS { "large bias" } else { "bias" }.into()
            }),
            (kind.has_weights() && activation != Activation::None).then(|| activation.to_string()),
            (self.precision != Precision::F32).then(|| self.precision.to_string()),
        ];
        settings.iter().flatten().try_for_each(|setting| write!(f, ", {setting}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cropping_keeps_the_tails_if_it_can_and_always_ends_small() {
        let crop = |input, maps| {
            let case = Case::new(&Layer { maps, ..Layer::default() }, input, Precision::F32);
            case.with_any_values().cropped(&Kernel::Auto, 200_000).input
        };
        let Shape { h, w, .. } = crop(Shape::new(1, 3, 1083, 1925), 8);
        assert!((h % 16, w % 16) == (1083 % 16, 1925 % 16) && h * w * 216 <= 200_000, "{h}×{w}");
        assert_eq!(crop(Shape::new(9, 256, 56, 56), 256), Shape::new(2, 256, 1, 1));
    }
}
