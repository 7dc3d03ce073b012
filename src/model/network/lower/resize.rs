//! Resize and Upsample: nearest, linear and cubic.

use strum::VariantNames;

use super::call::{axes, integers_of, sizes};
use super::{
    Call, Lowered, Lowering, MAX_TABLE, Refusal, Value, identity, invalid, lengths, table,
};
use crate::math::op::{Coordinates, Interpolation, Nearest, Pick, Stretch};
use crate::math::tensor::{Array, count_of};

impl Lowering {
    pub(super) fn resize(&mut self, call: &Call) -> Lowered {
        let x = call.input(0)?;
        let is_old = call.opset < 11;
        let mode = call.choice("mode", &["nearest", "linear", "cubic"])?;
        let nearest = call.choice("nearest_mode", Nearest::VARIANTS)?.parse().unwrap_or_default();
        let (a, excludes_outside) =
            (f64::from(call.real("cubic_coeff_a", -0.75)?), call.flag("exclude_outside")?);
        call.require("antialias", 0)?;
        let stretches = stretches(call, x.dims(), is_old)?;
        let interpolation = match mode {
            "linear" => Interpolation::Linear,
            "cubic" => Interpolation::Cubic { a, excludes_outside },
            _ => {
                let mut tables = identity(x.dims())?;
                for (axis, stretch) in stretches {
                    let nearest = Interpolation::Nearest(match is_old {
                        true if stretch.scale < 1.0 => Nearest::Ceil,
                        true => Nearest::Floor,
                        false => nearest,
                    });
                    let source = |i| Some(stretch.taps(nearest, i)[0].0);
                    tables[axis] = table(x.dims(), axis, stretch.to, source)?;
                }
                return self.rearrange(&x, tables, 0.0);
            }
        };
        // Integers are cut towards zero, so they are exact only if no product is rounded.
        let is_exact = |(_, stretch): &(usize, Stretch)| {
            let mut weights =
                (0..stretch.to.min(MAX_TABLE)).map(|i| stretch.taps(interpolation, i)[0].1);
            mode == "linear" && weights.all(|weight| (256.0 * weight).fract() == 0.0)
        };
        let (number, real) = (x.ty().number, self.real(&x));
        let is_short = number.bytes() == 1 && stretches.len() <= 2;
        if !(number.is_real() || (is_short && stretches.iter().all(is_exact))) {
            return Err(Refusal::Unsupported("interpolating integers at this scale".into()));
        }
        let mixed = stretches
            .into_iter()
            .try_fold(real, |x, along| self.interpolate(&x, along, interpolation))?;
        if number.is_real() { Ok(mixed) } else { self.integers(&mixed, number) }
    }

    fn interpolate(
        &mut self,
        x: &Value,
        (axis, stretch): (usize, Stretch),
        interpolation: Interpolation,
    ) -> Lowered {
        let mut sources = Vec::new();
        for k in 0..interpolation.width() {
            let tap = |i: usize| stretch.taps(interpolation, i)[k];
            let mut tables = identity(x.dims())?;
            tables[axis] = table(x.dims(), axis, stretch.to, |i| Some(tap(i).0))?;
            for (i, pick) in tables[axis].iter_mut().enumerate() {
                let weight = tap(i).1 as f32;
                *pick = pick.filter(|_| weight != 0.0).map(|pick| Pick { weight, ..pick });
            }
            sources.push((x.clone(), tables));
        }
        let ty = x.ty().with_dims(lengths(&sources[0].1));
        self.gather(sources, 0.0, ty)
    }
}

/// The axes that change, each with its stretch.
fn stretches(call: &Call, dims: &[usize], is_old: bool) -> Result<Vec<(usize, Stretch)>, Refusal> {
    let coordinates = if is_old {
        Coordinates::Asymmetric
    } else {
        let name = call.choice("coordinate_transformation_mode", Coordinates::VARIANTS)?;
        name.parse().unwrap_or_default()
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
            .zip(sizes(&integers_of(&wanted))?)
            .map(|(from, to)| (to as f64, to as f64 / from))
            .collect(),
        _ => return Err(invalid("it needs either scales or sizes, one for each axis")),
    };
    if count_of(dims) == 0 || targets.iter().any(|(to, _)| !(1.0..f64::INFINITY).contains(to)) {
        return Err(invalid("it would leave nothing"));
    }
    if coordinates == Coordinates::AlignCorners && targets.iter().any(|(to, _)| to.fract() != 0.0) {
        let what = "align_corners with scales that give no whole size, on which runtimes disagree,";
        return Err(Refusal::Unsupported(what.into()));
    }
    let stretch = |(axis, (to, scale)): (usize, (f64, f64))| {
        (axis, Stretch { from: dims[axis], to: to as usize, scale, coordinates })
    };
    Ok(over.into_iter().zip(targets).map(stretch).filter(|(_, it)| it.scale != 1.0).collect())
}
