use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::numbers::{padding, pair};
use crate::app::headless::LayerOptions;
use crate::cli::choices;
use crate::diagnose::{Counted, Dump, Hypothesis, Quantisation, Resize, Subject};
use crate::math::conv::{Direction, Geometry, PadMode, Padding};
use crate::math::op::{Coordinates, Interpolation, Nearest, Op};
use crate::math::tensor::{Array, Number, Shape, Tensor};
use crate::model::scene::Kind;
use crate::source::limits::MAX_VALUES;
use crate::source::{self, WeightsAxes};

/// What a layer under diagnosis may be, beyond the convolution that the layer flags describe.
#[derive(clap::Args)]
#[command(next_help_heading = "Other kinds of layer")]
pub(crate) struct SubjectFlags {
    /// A transposed layer's weights are (C, O/groups, KH, KW), as PyTorch has them, unless
    /// --weights-axes says otherwise [default: conv]
    #[arg(long, value_enum, conflicts_with = "patches")]
    kind: Option<SubjectKind>,
    /// Transposed: the rows and columns that are added at the bottom and right [default: 0]
    #[arg(long, value_name = "P|H,W", value_parser = padding)]
    output_pad: Option<Padding>,
    /// Pooling: round the output's size up
    #[arg(long)]
    ceil: bool,
    /// Average: leave the padding out of the divisor
    #[arg(long)]
    exclude_pad: bool,
    /// Resize: the output's size
    #[arg(long, value_name = "H,W", value_parser = pair, conflicts_with = "scale")]
    to: Option<[usize; 2]>,
    /// Resize: the factor, by which the size is rounded down
    #[arg(long, value_name = "S|H,W", value_delimiter = ',')]
    scale: Vec<f32>,
    /// Resize: how values between pixels are made [default: linear]
    #[arg(long, value_enum)]
    sampling: Option<Sampling>,
    /// Resize: ONNX's coordinate_transformation_mode [default: half_pixel, or for the nearest pixel
    /// asymmetric, as in PyTorch]
    #[arg(long, value_name = "RULE", value_parser = choices::<Coordinates>())]
    coordinates: Option<Coordinates>,
    /// Resize: ONNX's nearest_mode [default: floor]
    #[arg(long, value_name = "RULE", value_parser = choices::<Nearest>())]
    nearest: Option<Nearest>,
    /// A tensor that joins a convolution's sums before the activation
    #[arg(long, value_name = "FILE")]
    pub residual: Option<PathBuf>,
    /// Integers: what is subtracted from the input, and what its padding holds
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    input_zero_point: Option<i16>,
    /// Integers: what is subtracted from the weights. A number, or a file with one for each filter
    #[arg(long, value_name = "Z|FILE", allow_hyphen_values = true)]
    weights_zero_point: Option<OsString>,
    /// Integers: what the sums are multiplied by on their way to 8 bits, which is input scale ×
    /// weights scale / output scale. A number, or a file with one for each filter
    #[arg(long, value_name = "M|FILE")]
    multiplier: Option<OsString>,
    /// Integers: what is then added [default: 0]
    #[arg(long, value_name = "Z", allow_negative_numbers = true, requires = "multiplier")]
    output_zero_point: Option<i16>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum SubjectKind {
    Conv,
    Transposed,
    MaxPool,
    AveragePool,
    Resize,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Sampling {
    Nearest,
    Linear,
    Cubic,
}

impl SubjectFlags {
    /// Tells the layer's `options` its kind, and refuses those that the kind has no use for.
    pub(crate) fn shape_options(&self, options: &mut LayerOptions) -> Result<()> {
        options.kind = match self.kind {
            None | Some(SubjectKind::Conv) => None,
            Some(SubjectKind::Transposed) => Some(Kind::Transposed),
            Some(SubjectKind::MaxPool) => Some(Kind::MaxPool),
            Some(SubjectKind::AveragePool) => Some(Kind::AveragePool),
            Some(SubjectKind::Resize) => {
                ensure!(!options.describe_a_layer(), "a resize takes none of the layer flags");
                None
            }
        };
        let Some(kind) = options.kind else { return Ok(()) };
        let unused = [
            ("weights", options.weights.is_some() && !kind.has_weights()),
            ("bias", options.bias.is_some() && !kind.has_weights()),
            ("groups", options.groups.is_some() && !kind.has_weights()),
            ("activation", options.activation.is_some() && !kind.has_weights()),
            ("pad-mode", options.pad_mode.is_some() && !kind.has_pad_mode()),
            ("dilation", options.dilation.is_some() && !kind.has_dilation()),
        ];
        if let Some((flag, _)) = unused.into_iter().find(|(_, is_unused)| *is_unused) {
            bail!("--{flag} does not apply to this --kind");
        }
        let is_by_input = matches!(options.weights_axes, None | Some(WeightsAxes::Iohw));
        if let Some(path) = options.weights.as_ref().map(PathBuf::from)
            && source::file_of(&path).is_file()
            && is_by_input
        {
            let weights = source::read_parameter(&path, "weight")?;
            if weights.dims.len() > 2 {
                let weights = by_output(&weights, options.groups.unwrap_or(1));
                options.arrange(weights.with_context(|| format!("--weights {}", path.display()))?);
            }
        }
        Ok(())
    }

    /// `None` for any other kind of layer.
    pub(crate) fn resize(&self, input: Shape) -> Result<Option<Subject>> {
        if self.kind != Some(SubjectKind::Resize) {
            return Ok(None);
        }
        let scales = match self.scale[..] {
            [] => None,
            [both] => Some([both; 2]),
            [y, x] => Some([y, x]),
            _ => bail!("--scale takes one factor, or two as H,W"),
        };
        let scaled =
            |[y, x]: [f32; 2]| [input.h as f32 * y, input.w as f32 * x].map(|it| it as usize);
        let size = self.to.or(scales.map(scaled)).context("a resize needs --to or --scale")?;
        let count = size[0].saturating_mul(size[1]).saturating_mul(input.n * input.c);
        ensure!((1..=MAX_VALUES).contains(&count), "the resize would give {count} values");
        let (interpolation, usual) = match self.sampling.unwrap_or(Sampling::Linear) {
            Sampling::Nearest => (
                Interpolation::Nearest(self.nearest.unwrap_or(Nearest::Floor)),
                Coordinates::Asymmetric,
            ),
            _ if self.nearest.is_some() => bail!("--nearest needs --sampling nearest"),
            Sampling::Linear => (Interpolation::Linear, Coordinates::HalfPixel),
            Sampling::Cubic => {
                (Interpolation::Cubic { a: -0.75, excludes_outside: false }, Coordinates::HalfPixel)
            }
        };
        let rule = (interpolation, self.coordinates.unwrap_or(usual));
        let scales = scales.map(|scales| scales.map(f64::from));
        Ok(Some(Subject::Resize(Resize::new(input, size, scales, rule))))
    }

    /// `op`, with what these flags change in it.
    pub(crate) fn subject(&self, op: &Op) -> Result<Subject> {
        let old = *op.geometry();
        let (input, y, x) = (old.input(), old.y(), old.x());
        let pooled = || match self.ceil {
            true => {
                Geometry::new(input, y.rounded_up(input.h), x.rounded_up(input.w), PadMode::Zeros)
            }
            false => Ok(old),
        };
        Ok(match Subject::from(op) {
            Subject::Max(_) => Subject::Max(pooled()?),
            Subject::Average(_, counted) => {
                Subject::Average(pooled()?, if self.exclude_pad { Counted::NONE } else { counted })
            }
            Subject::Conv(mut conv) => {
                conv.has_residual = self.residual.is_some();
                match self.output_pad.filter(|_| old.direction() == Direction::Transposed) {
                    Some(Padding::Sides([rows, columns, ..])) => {
                        // A signal keeps its one row.
                        let rows = if (input.h, y.size) == (1, 1) { 0 } else { rows };
                        conv =
                            conv.with_geometry(Geometry::transposed(input, y, x, [rows, columns])?);
                    }
                    Some(Padding::Same) => bail!("--output-pad takes numbers"),
                    None => {}
                }
                Subject::Conv(conv)
            }
            other => other,
        })
    }

    /// What a right kernel computes. It refuses the flags that `subject` has had no use for.
    pub(crate) fn right(
        &self,
        subject: Subject,
        input: &Tensor,
        dump: &Dump,
    ) -> Result<Hypothesis> {
        let is_transposed =
            subject.geometry().is_some_and(|it| it.direction() == Direction::Transposed);
        let is_average = matches!(subject, Subject::Average(..));
        let is_pool = is_average || matches!(subject, Subject::Max(_));
        let is_resize = matches!(subject, Subject::Resize(_));
        let resizes = self.to.is_some() || !self.scale.is_empty() || self.sampling.is_some();
        let resizes = resizes || self.coordinates.is_some() || self.nearest.is_some();
        let is_integer = self.input_zero_point.is_some() || self.weights_zero_point.is_some();
        let is_integer = is_integer || self.multiplier.is_some();
        ensure!(is_transposed || self.output_pad.is_none(), "--output-pad needs --kind transposed");
        ensure!(is_pool || !self.ceil, "--ceil needs --kind max-pool or average-pool");
        ensure!(is_average || !self.exclude_pad, "--exclude-pad needs --kind average-pool");
        ensure!(is_resize || !resizes, "the flags of a resize need --kind resize");
        match subject.conv() {
            Some(conv) if is_integer => {
                Ok(self.quantisation(conv.output().c)?.right(conv, input, dump)?)
            }
            None if is_integer => bail!("zero points and --multiplier need a convolution"),
            None if self.residual.is_some() => bail!("--residual needs a convolution"),
            _ => Ok(Hypothesis::right(subject)),
        }
    }

    fn quantisation(&self, filters: usize) -> Result<Quantisation> {
        let for_filters = |flag: &str, argument: Option<&OsStr>| {
            let read = |argument| for_each_filter(argument, filters);
            argument.map(read).transpose().with_context(|| format!("--{flag}"))
        };
        Ok(Quantisation {
            input_zero: self.input_zero_point,
            weight_zeros: for_filters("weights-zero-point", self.weights_zero_point.as_deref())?,
            multipliers: for_filters("multiplier", self.multiplier.as_deref())?,
            output_zero: self.output_zero_point,
        })
    }
}

fn for_each_filter(argument: &OsStr, filters: usize) -> Result<Vec<f32>> {
    let values = match argument.to_str().and_then(|text| text.parse().ok()) {
        Some(number) => vec![number],
        None => source::read_array(argument.as_ref())?.into_floats(),
    };
    let count = values.len();
    ensure!(count == 1 || count == filters, "it has {count} values for {filters} filters");
    ensure!(values.iter().all(|value| value.is_finite()), "it must be finite");
    Ok(values)
}

/// From a transposed convolution's (C, O/groups, …) to (O, C/groups, …).
fn by_output(weights: &Array, groups: usize) -> Result<Array> {
    let (channels, outputs, taps) = (weights.dims[0], weights.dims[1], &weights.dims[2..]);
    ensure!(
        channels.is_multiple_of(groups),
        "{groups} groups do not divide its {channels} channels"
    );
    let (inputs, area) = (channels / groups, taps.iter().product::<usize>());
    Ok(Array::from_fn([&[groups * outputs, inputs], taps].concat(), Number::F32, |place| {
        let (o, c) = (place / area / inputs, place / area % inputs);
        weights.get(((o / outputs * inputs + c) * outputs + o % outputs) * area + place % area)
    }))
}
