//! Says how a step's input differs from what the user gave.

use crate::math::tensor::Shape;
use crate::model::scene::Cut;

/// What was done to the source's pixels, besides picking its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resizing {
    /// Cut out of it, and repeated where it is too small.
    Cropped,
    Shrunk,
}

/// What was done to its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scaling {
    None,
    ToDigits,
    /// Not rounded.
    ToPeakOfNine,
}

/// "Input: a 6 × 6 part of your 512 × 512, the mean of its 3 channels, stretched to 0–9", or
/// nothing if `input` is the `source` as it is.
pub(super) fn of_source(
    source: Shape,
    input: Shape,
    resizing: Resizing,
    scaling: Scaling,
) -> String {
    let size = |h: usize, w: usize| format!("{h} × {w}");
    let (whole, taken) = (size(source.h, source.w), size(input.h, input.w));
    let kept = size(source.h.min(input.h), source.w.min(input.w));
    let is_cut = resizing == Resizing::Cropped && kept != whole;
    let mut words = vec![if is_cut {
        format!("a {kept} part of your {whole}")
    } else {
        format!("your {whole}")
    }];

    let changes = [
        (source.n > 1).then(|| format!("the first of {} images", source.n)),
        (resizing == Resizing::Shrunk && taken != whole).then(|| format!("shrunk to {taken}")),
        (taken != kept).then(|| format!("repeated to fill {taken}")),
        match input.c {
            same if same == source.c => None,
            1 => Some(format!("the mean of its {} channels", source.c)),
            fewer if fewer < source.c => {
                Some(format!("the first {fewer} of {} channels", source.c))
            }
            more => Some(format!("shifted copies for {} of {more} channels", more - source.c)),
        },
        match scaling {
            Scaling::None => None,
            Scaling::ToDigits => Some("stretched to 0–9".into()),
            Scaling::ToPeakOfNine => Some("scaled to a peak of 9".into()),
        },
    ];
    words.extend(changes.into_iter().flatten());
    if words.len() == 1 && !is_cut {
        return String::new();
    }
    format!("Input: {}", words.join(", "))
}

/// Nothing, unless some of the ink lies outside `input`.
pub(super) fn of_drawing(cut: &Cut, input: Shape) -> String {
    let has_ink_outside = cut.drawing.iter().enumerate().any(|(c, rows)| {
        rows.iter().enumerate().any(|(y, row)| {
            let hidden = if c < input.c && y < input.h { input.w } else { 0 };
            row.chars().skip(hidden).any(|digit| digit != '0')
        })
    });
    if !has_ink_outside {
        return String::new();
    }
    format!("Input: a {} × {} × {} part of your drawing", input.c, input.h, input.w)
}
