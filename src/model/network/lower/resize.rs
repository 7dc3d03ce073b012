//! Resize and Upsample: nearest, linear and cubic.

use super::call::{axes, sizes, wholes};
use super::{Call, Lowered, Lowering, Refusal, Value, identity, invalid, lengths, table};
use crate::math::op::Pick;
use crate::math::tensor::{Array, count_of};

/// How one axis is stretched.
#[derive(Clone, Copy)]
struct Stretch {
    axis: usize,
    from: usize,
    to: usize,
    scale: f64,
    /// ONNX's `coordinate_transformation_mode`.
    mapping: &'static str,
}

impl Lowering {
    pub(super) fn resize(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let is_old = call.opset < 11;
        let mode = call.choice("mode", &["nearest", "linear", "cubic"])?;
        let roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];
        let rounding = call.choice("nearest_mode", &roundings)?;
        let (a, excludes) =
            (f64::from(call.real("cubic_coeff_a", -0.75)?), call.flag("exclude_outside")?);
        call.require("antialias", 0)?;
        let stretches = stretches(call, x.dims(), is_old)?;
        match mode {
            "linear" => stretches
                .iter()
                .try_fold(x, |x, s| self.interpolate(&x, s, 2, excludes, |d| 1.0 - d)),
            "cubic" => {
                let cubic = |d: f64| match d {
                    ..=1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
                    _ => ((a * d - 5.0 * a) * d + 8.0 * a) * d - 4.0 * a,
                };
                stretches.iter().try_fold(x, |x, s| self.interpolate(&x, s, 4, excludes, cubic))
            }
            _ => {
                let mut tables = identity(x.dims())?;
                for stretch in stretches {
                    let round = |at: f64| match rounding {
                        _ if is_old && stretch.scale < 1.0 => at.ceil(),
                        _ if is_old => at.floor(),
                        "floor" => at.floor(),
                        "ceil" => at.ceil(),
                        "round_prefer_ceil" => (at + 0.5).floor(),
                        _ => (at - 0.5).ceil(),
                    };
                    let source = |i| round(stretch.source(i)) as usize;
                    tables[stretch.axis] = table(x.dims(), stretch.axis, stretch.to, |i| {
                        Some(source(i).min(stretch.from - 1))
                    })?;
                }
                self.rearrange(&x, tables, 0.0)
            }
        }
    }

    /// `weight` takes a tap's distance from the point that is sampled.
    fn interpolate(
        &mut self,
        x: &Value,
        stretch: &Stretch,
        taps: usize,
        excludes_outside: bool,
        weight: impl Fn(f64) -> f64,
    ) -> Lowered {
        let &Stretch { axis, from, to, .. } = stretch;
        let tap = |i: usize, k: usize| {
            let centre = stretch.source(i);
            let at = centre.floor() + (k + 1) as f64 - (taps / 2) as f64;
            let counts = !excludes_outside || (0.0..from as f64).contains(&at);
            ((at as usize).min(from - 1), if counts { weight((at - centre).abs()) } else { 0.0 })
        };
        let mut sources = Vec::new();
        for k in 0..taps {
            let mut tables = identity(x.dims())?;
            tables[axis] = table(x.dims(), axis, to, |i| Some(tap(i, k).0))?;
            for (i, pick) in tables[axis].iter_mut().enumerate() {
                let weight = (tap(i, k).1 / (0..taps).map(|k| tap(i, k).1).sum::<f64>()) as f32;
                *pick = pick.filter(|_| weight != 0.0).map(|pick| Pick { weight, ..pick });
            }
            sources.push((x.clone(), tables));
        }
        let ty = x.ty().with_dims(lengths(&sources[0].1));
        self.gather(sources, 0.0, ty)
    }
}

/// Of the axes that change.
fn stretches(call: &Call, dims: &[usize], is_old: bool) -> Result<Vec<Stretch>, Refusal> {
    let mappings = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
    ];
    let mapping = if is_old {
        "asymmetric"
    } else {
        call.choice("coordinate_transformation_mode", &mappings)?
    };
    call.choice("keep_aspect_ratio_policy", &["stretch"])?;
    if !is_old {
        // These count only for tf_crop_and_resize.
        call.optional(1);
        call.allow(&["extrapolation_value"]);
    }
    let given = |numbers: Option<Array>| numbers.filter(|numbers| numbers.count() > 0);
    let (scales, wanted) = (
        given(call.setting("scales", if is_old { 1 } else { 2 })?),
        given(call.optional_constant(3)?),
    );
    let over = axes(call.list("axes")?, dims.len())?;
    let from = over.iter().map(|&axis| dims[axis] as f64);
    let targets: Vec<(f64, f64)> = match (scales, wanted) {
        (Some(scales), None) if scales.count() == over.len() => {
            let scaled = |(from, scale): (f64, f64)| (f64::from(from as f32 * scale as f32), scale);
            from.zip(scales.values()).map(scaled).collect()
        }
        (None, Some(wanted)) if wanted.count() == over.len() => from
            .zip(sizes(&wholes(&wanted))?)
            .map(|(from, to)| (to as f64, to as f64 / from))
            .collect(),
        _ => return Err(invalid("it needs either scales or sizes, one for each axis")),
    };
    if count_of(dims) == 0 || targets.iter().any(|(to, _)| !(1.0..f64::INFINITY).contains(to)) {
        return Err(invalid("it would leave nothing"));
    }
    if mapping == "align_corners" && targets.iter().any(|(to, _)| to.fract() != 0.0) {
        let what = "align_corners with scales that give no whole size, on which runtimes disagree,";
        return Err(Refusal::Unsupported(what.into()));
    }
    let stretch = |(axis, (to, scale)): (usize, (f64, f64))| Stretch {
        axis,
        from: dims[axis],
        to: to as usize,
        scale,
        mapping,
    };
    Ok(over.into_iter().zip(targets).map(stretch).filter(|stretch| stretch.scale != 1.0).collect())
}

impl Stretch {
    /// Where output `i` lies in the input.
    fn source(&self, i: usize) -> f64 {
        let [i, from, to] = [i, self.from, self.to].map(|value| value as f64);
        // Rounded to f32, like the scale itself, so that 1.5 / 0.6 is a tie.
        let unscaled = |at: f64| f64::from((at / self.scale) as f32);
        let centred = unscaled(i + 0.5) - 0.5;
        match self.mapping {
            "asymmetric" => unscaled(i),
            "tf_half_pixel_for_nn" => unscaled(i + 0.5),
            "align_corners" | "pytorch_half_pixel" if self.to == 1 => 0.0,
            "align_corners" => i * (from - 1.0) / (to - 1.0),
            "half_pixel_symmetric" => centred + (from - unscaled(to)) / 2.0,
            _ => centred,
        }
    }
}
