//! Many faults need room to show: a stride to ignore, a second image to forget. A stage is the
//! user's layer and picture, changed as little as an exhibit needs.

use super::overrun::TILE;
use super::ways::{ways, with_mistakes};
use crate::compute::kernel::Kernel;
use crate::diagnose::{
    Errors, Fault, Hypothesis, InputMap, Integers, Line, Mistake, Resize, Subject,
};
use crate::math::conv::{Activation, Conv, PadMode, Padding};
use crate::math::op::{Coordinates, Interpolation, Op};
use crate::math::tensor::{Index, Shape, Tensor};
use crate::math::tolerance::VISIBLE;
use crate::model::filter::Preset;
use crate::model::scene::debugging::{Defect, Exhibit};
use crate::model::scene::{Kind, Layer, LayerError, Weights};

/// A larger input or output is cropped, so that its tables and its diagnosis stay quick.
const MOST_ELEMENTS: usize = 1 << 24;
/// An output with a longer sum counts as several.
const TERMS_PER_ELEMENT: usize = 64;
/// The largest Σ|w| under which bytes overflow f16 in some outputs, but not in all.
const OVERFLOWING: f32 = 2048.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub right: Hypothesis,
    /// The same for the GPU. `None` where the fault does more than move values, and so runs on the CPU.
    pub op: Option<Op>,
    /// It takes `op`, but may not take the layer that a mistake makes of it.
    pub kernel: Kernel,
    /// Ways to have the fault, the likeliest first.
    pub ways: Vec<Vec<Mistake>>,
    /// What differs from the user's layer, such as "stride 2".
    pub changes: Vec<&'static str>,
    /// What is done to the input's values.
    values: Line,
    source: Shape,
}

struct Candidate {
    layer: Layer,
    input: Shape,
    values: Line,
    changes: Vec<&'static str>,
}

impl Stage {
    /// From the user's `op` and `kernel`, or else a typical layer, on an input of `source`.
    pub fn new(
        exhibit: Exhibit,
        own: Option<(&Op, &Kernel)>,
        source: Shape,
    ) -> Result<Self, LayerError> {
        let layer = own.and_then(|(op, _)| as_layer(op));
        let changes = Vec::from_iter(match own {
            _ if layer.is_none() => Some("a 3×3 convolution"),
            Some((Op::Patches(_), _)) if exhibit != Exhibit::Fault(Fault::Im2colNonsquare) => {
                Some("the classic filters")
            }
            _ => None,
        });
        let mut candidate = Candidate {
            layer: layer.unwrap_or_default(),
            input: source,
            values: Line::IDENTITY,
            changes,
        };
        candidate.crop_to_limit();
        candidate.make_room(exhibit);
        candidate.crop_to_limit();
        candidate.leave_a_tail(exhibit);

        let mut op = candidate.layer.bare_op(candidate.input)?;
        if ways(exhibit, &staged(exhibit, &op)).first().is_none_or(|way| is_hidden(&candidate, way))
        {
            candidate.change(true, "random filters", |layer| {
                layer.weights = Weights::Preset(Preset::Random.into());
            });
            op = candidate.layer.bare_op(candidate.input)?;
        }
        let original = match exhibit {
            Exhibit::Fault(Fault::Im2colNonsquare) => "im2col-rows".parse().ok(),
            Exhibit::Defect(Defect::StepsIgnored) => "depthwise".parse().ok(),
            Exhibit::Defect(Defect::UnwrittenTail) => "im2col-tiled".parse().ok(),
            Exhibit::Defect(Defect::ReadsPastEnd) => "implicit-gemm-local".parse().ok(),
            Exhibit::Fault(_) => own.map(|(_, kernel)| kernel.clone()),
        };
        let kernel = original.filter(|kernel| kernel.check(&op).is_ok()).unwrap_or_default();
        let (right, Candidate { changes, values, .. }) = (staged(exhibit, &op), candidate);
        let ways = ways(exhibit, &right);
        let is_gathered = ways.iter().all(|way| with_mistakes(&right, way).is_gathered());
        Ok(Self { op: is_gathered.then_some(op), right, kernel, ways, changes, values, source })
    }

    pub fn hypothesis(&self, mistakes: &[Mistake]) -> Hypothesis {
        with_mistakes(&self.right, mistakes)
    }

    /// The staged input's value for one of the user's. Bytes are whole numbers.
    pub(super) fn value(&self, value: f32) -> f32 {
        let value = self.values.apply(value.into()) as f32;
        if self.values.factor == 1.0 { value } else { value.round() }
    }

    /// The element of the user's input that lies at `at` of the staged one. That is cut from the
    /// middle, and its further images and channels are mirrored copies.
    pub fn source(&self, at: Index) -> Index {
        let (whole, staged) = (self.source, self.right.subject().input());
        let copy = at.n / whole.n + at.c / whole.c;
        let place = |at: usize, staged: usize, whole: usize, is_mirrored: bool| {
            let at = (at + whole.saturating_sub(staged) / 2) % whole;
            if is_mirrored { whole - 1 - at } else { at }
        };
        let y = place(at.y, staged.h, whole.h, copy % 2 == 1);
        Index::new(at.n % whole.n, at.c % whole.c, y, place(at.x, staged.w, whole.w, copy > 1))
    }
}

impl Candidate {
    fn change(&mut self, is_needed: bool, what: &'static str, edit: impl FnOnce(&mut Layer)) {
        if is_needed {
            edit(&mut self.layer);
            self.changes.extend((!self.changes.contains(&what)).then_some(what));
        }
    }

    fn make_room(&mut self, exhibit: Exhibit) {
        use Fault::*;
        let old = self.layer.clone();
        match exhibit {
            Exhibit::Fault(WeightsFlipped | WeightsTransposed | SumShort | WeightsOther) => {
                self.need_taps()
            }
            Exhibit::Fault(WeightsOrder) => {
                self.need_taps();
                self.change(old.maps == 1, "8 maps", |layer| layer.maps = 8);
            }
            Exhibit::Fault(LanesTransposed | ChannelsReversed | InputLayout | InputScaled) => {
                self.need_channels()
            }
            Exhibit::Fault(PadOffset | PadMode | RowWrap) => self.need_padding(),
            Exhibit::Fault(TileSeam) => {
                self.need_padding();
                self.change(old.stride.iter().any(|&it| it > 2), "stride 1", |l| l.stride = [1, 1]);
            }
            Exhibit::Fault(SumOverrun) => {
                self.need_one_group();
                self.change(old.maps == 1, "8 maps", |layer| layer.maps = 8);
            }
            Exhibit::Fault(GroupsInterleaved) => {
                self.need_channels();
                let (groups, has_runs) = (self.input.c, 1 < old.groups && old.groups < old.maps);
                self.change(!has_runs, "two maps for each channel", |layer| {
                    (layer.groups, layer.maps) = (groups, 2 * groups);
                });
            }
            Exhibit::Fault(Overflow) => self.need_bytes("pixels of 0–255 and large weights"),
            Exhibit::Fault(ZeroPoint) => {
                self.need_padding();
                self.need_bytes("8-bit pixels and random 8-bit filters");
                self.layer.weights = Weights::Preset(Preset::Random.into());
            }
            Exhibit::Fault(PoolDivisor) => {
                let pool = Layer::typical(Kind::AveragePool, 0);
                self.replace("a 7×7 average in its place", Layer { size: [7, 7], ..pool });
                self.layer.stride = [1, 1];
            }
            Exhibit::Fault(PoolStart) => {
                self.replace("a 2×2 maximum in its place", Layer::typical(Kind::MaxPool, 0));
                self.change(true, "0.5 taken from the input", |_| {});
                self.values.offset = -0.5;
            }
            Exhibit::Fault(ResizeCoordinates) => {
                self.replace(
                    "a bilinear resize to half in its place",
                    Layer::typical(Kind::MaxPool, 0),
                );
            }
            Exhibit::Fault(StrideIgnored) => self.need_stride(),
            Exhibit::Fault(DilationIgnored) => self.need_dilation(),
            Exhibit::Fault(AxesSwapped) => {
                self.change(old.stride[0] == old.stride[1], "stride 1×2", |l| l.stride = [1, 2]);
            }
            Exhibit::Fault(BiasMissing | BiasRepeated) => {
                self.change(old.bias.iter().all(|&b| b == 0.0), "bias 0.25", |l| {
                    l.bias = vec![0.25]
                });
            }
            Exhibit::Fault(Activation) => {
                let is_plain = old.activation == self::Activation::None;
                self.change(is_plain, "ReLU", |layer| layer.activation = self::Activation::Relu);
            }
            Exhibit::Fault(TailPixels | RowPitch | OutputScaled | OutputMoved) => {}
            Exhibit::Fault(TailChannels) => {
                let is_needed = old.maps < 4 || old.maps.is_multiple_of(4);
                self.change(is_needed, "6 maps", |layer| (layer.maps, layer.groups) = (6, 1));
            }
            Exhibit::Fault(BatchIgnored) => {
                self.change(self.input.n == 1, "a second image, upside down", |_| {});
                self.input.n = self.input.n.max(2);
            }
            Exhibit::Fault(GroupsIgnored) => {
                self.need_channels();
                let groups = self.input.c;
                self.change(self.layer.groups == 1, "a group for each channel", |layer| {
                    (layer.groups, layer.maps) = (groups, layer.maps.next_multiple_of(groups));
                });
            }
            Exhibit::Fault(Im2colNonsquare) => {
                let [height, width] = old.size;
                self.change(height == 1 || height == width, "size 2×3", |layer| {
                    (layer.size, layer.pad) = ([2, 3], Padding::Same);
                });
                self.change(true, "the patches alone", |layer| layer.kind = Kind::Patches);
            }
            Exhibit::Defect(Defect::StepsIgnored) => {
                let is_depthwise = old.groups == self.input.c && old.maps == old.groups;
                self.change(!is_depthwise, "a depthwise layer", |layer| {
                    layer.kind = Kind::Depthwise
                });
                self.need_stride();
                self.need_dilation();
            }
            Exhibit::Defect(Defect::UnwrittenTail) => self.need_one_group(),
            Exhibit::Defect(Defect::ReadsPastEnd) => {
                self.need_one_group();
                self.change(old.stride != [1, 1], "stride 1", |layer| layer.stride = [1, 1]);
                let none = Padding::Sides([0; 4]);
                self.change(self.layer.pad != none, "no padding", |layer| layer.pad = none);
            }
        }
        // In a tiny input, one fault looks like another.
        let least = [0, 1].map(|axis| self.layer.size[axis] * self.layer.dilation[axis] + 5);
        self.change(
            self.input.h < least[0] || self.input.w < least[1],
            "the input repeated",
            |_| {},
        );
        (self.input.h, self.input.w) = (self.input.h.max(least[0]), self.input.w.max(least[1]));
    }

    /// What was changed in the old layer no longer matters.
    fn replace(&mut self, what: &'static str, layer: Layer) {
        self.changes.retain(|change| change.starts_with("the input"));
        self.change(true, what, |old| *old = layer);
    }

    fn need_padding(&mut self) {
        let is_padded =
            matches!(self.layer.pad, Padding::Sides([top, left, ..]) if top.min(left) > 0);
        self.need_taps();
        self.change(!is_padded, "padding 1", |layer| layer.pad = Padding::Sides([1; 4]));
    }

    fn need_bytes(&mut self, what: &'static str) {
        self.values.factor = 255.0;
        self.change(true, what, |layer| {
            (layer.bias, layer.activation, layer.pad_mode) =
                (vec![0.0], Activation::None, PadMode::Zeros);
        });
    }

    fn need_taps(&mut self) {
        let is_needed = self.layer.size.contains(&1);
        self.change(is_needed, "size 3×3", |layer| {
            (layer.size, layer.pad) = ([3, 3], Padding::Same)
        });
    }

    fn need_channels(&mut self) {
        self.change(self.input.c == 1, "three channels", |layer| {
            layer.weights = Weights::Preset(Preset::Random.into());
        });
        self.input.c = if self.input.c == 1 { 3 } else { self.input.c };
    }

    fn need_stride(&mut self) {
        self.change(self.layer.stride == [1, 1], "stride 2", |layer| layer.stride = [2, 2]);
    }

    fn need_dilation(&mut self) {
        self.need_taps();
        self.change(self.layer.dilation == [1, 1], "dilation 4", |layer| {
            (layer.dilation, layer.pad) = ([4, 4], Padding::Same);
        });
    }

    fn need_one_group(&mut self) {
        self.change(self.layer.groups > 1, "one group", |layer| layer.groups = 1);
    }

    fn crop_to_limit(&mut self) {
        let count = |Self { layer, input, .. }: &Self| {
            let terms = layer.weights_shape(input.c).map_or(1, |it| it.c * it.area());
            let outputs = layer.output(*input).map_or(0, Shape::count);
            outputs.saturating_mul(terms.div_ceil(TERMS_PER_ELEMENT)).max(input.count())
        };
        while count(self) > MOST_ELEMENTS
            && (self.input.n > 2 || self.input.h.max(self.input.w) > 64)
        {
            let Shape { n, h, w, .. } = &mut self.input;
            let longest = if *n > 2 { n } else { h.max(w) };
            *longest = *longest * 3 / 4;
            self.change(true, "the input cropped", |_| {});
        }
    }

    /// Crops a few pixels, so that the output does not end with a whole tile.
    fn leave_a_tail(&mut self, exhibit: Exhibit) {
        let has_tail = |input: Shape| {
            self.layer.output(input).is_ok_and(|output| match exhibit {
                Exhibit::Fault(Fault::TailPixels) => output.w % 4 > 0,
                Exhibit::Defect(Defect::UnwrittenTail) => output.n * output.area() % 4 > 0,
                Exhibit::Defect(Defect::ReadsPastEnd) => {
                    (1..TILE - 4).contains(&(output.area() % TILE))
                }
                _ => true,
            })
        };
        let Shape { n, c, h, w } = self.input;
        let [down, across] = self.layer.stride;
        let crops = (0..32).map(|i| {
            let (h, w) = (h.saturating_sub(i / 4 % 4 * down), w.saturating_sub(i % 4 * across));
            Shape::new(if i < 16 { n } else { 1 }, c, h, w)
        });
        let input = crops.into_iter().find(|&input| has_tail(input)).unwrap_or(self.input);
        self.change(input != self.input, "the input cropped", |_| {});
        self.input = input;
    }
}

/// The right kernel of an exhibit whose layer is `op`, with what no [`Layer`] can say.
fn staged(exhibit: Exhibit, op: &Op) -> Hypothesis {
    // Whole weights, scaled so that the largest `size` of a filter is `most`.
    let scaled = |conv: &Conv, most: f32, size: fn(f32, &f32) -> f32| {
        let filters =
            conv.weights().values().chunks(conv.weights().values().len() / conv.output().c);
        let largest = filters.map(|filter| filter.iter().fold(0.0, size)).fold(1e-9, f32::max);
        conv.with_weights(Tensor::clone(conv.weights()).map(|it| (it * most / largest).round()))
    };
    match (exhibit, op.conv()) {
        (Exhibit::Fault(Fault::Overflow), Some(conv)) => {
            Hypothesis::right(Subject::Conv(scaled(conv, OVERFLOWING, |sum, it| sum + it.abs())))
        }
        (Exhibit::Fault(Fault::ZeroPoint), Some(conv)) => {
            let integers = Integers { input_zero: 128.0, weight_zeros: vec![9.0], output: None };
            Hypothesis::of_integers(&scaled(conv, 127.0, |most, it| most.max(it.abs())), integers)
        }
        (Exhibit::Fault(Fault::ResizeCoordinates), _) => {
            let (output, rule) = (op.output(), (Interpolation::Linear, Coordinates::HalfPixel));
            Hypothesis::right(Subject::Resize(Resize::new(
                op.input(),
                [output.h, output.w],
                None,
                rule,
            )))
        }
        _ => Hypothesis::right(op),
    }
}

/// A forward convolution, or the geometry of patches with the first launch's filters.
fn as_layer(op: &Op) -> Option<Layer> {
    let layer = Layer::of_op(op).filter(|it| matches!(it.kind, Kind::Conv | Kind::Patches))?;
    Some(Layer { kind: Kind::Conv, ..layer })
}

/// Whether the filters are so symmetric that mixing up their weights or channels changes nothing.
fn is_hidden(candidate: &Candidate, mistakes: &[Mistake]) -> bool {
    let [h, w] = [0, 1].map(|axis| candidate.layer.size[axis] * candidate.layer.dilation[axis] + 1);
    let (
        Ok(op),
        [
            Mistake::Filters(_)
            | Mistake::Input(InputMap::Reversed(_))
            | Mistake::Skipped(_)
            | Mistake::Overrun(_),
        ],
    ) = (candidate.layer.bare_op(Shape { n: 1, h, w, ..candidate.input }), mistakes)
    else {
        return false;
    };
    let input = Tensor::random(op.input(), 1);
    let [right, wrong] = [&[], mistakes]
        .map(|mistakes| with_mistakes(&Hypothesis::right(&op), mistakes).run(&input));
    Errors::between(&right, &wrong, VISIBLE).total.wrong == 0
}
