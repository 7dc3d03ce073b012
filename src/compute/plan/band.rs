use super::PlanError;
use crate::math::tensor::{Band, Shape};

/// Halves the batch, then the rows, until `plan` accepts every band. It declines one with a
/// [`PlanError::Limit`] or, when told that bands can still shrink, with `None`.
pub(super) fn split<T>(
    shape: Shape,
    plan: impl Fn(Band, bool) -> Result<Option<T>, PlanError>,
) -> Result<Vec<T>, PlanError> {
    let pieces =
        |len: usize, step| (0..len).step_by(step).map(move |start| start..len.min(start + step));
    let (mut images, mut rows) = (shape.n, shape.h);
    loop {
        let can_shrink = images > 1 || rows > 1;
        let bands = pieces(shape.n, images).flat_map(|images| {
            pieces(shape.h, rows).map(move |rows| Band { images: images.clone(), rows })
        });
        match bands.map(|band| plan(band, can_shrink)).collect() {
            Ok(Some(plans)) => return Ok(plans),
            Ok(None) | Err(PlanError::Limit { .. }) if can_shrink => {}
            Ok(None) => unreachable!("only a band that can shrink is declined"),
            Err(error) => return Err(error),
        }
        if images > 1 {
            images = images.div_ceil(2);
        } else {
            rows = rows.div_ceil(2);
        }
    }
}
