//! Says what a figure cannot show: how its input differs from the user's, or how its layer is set.

use crate::math::conv::{Activation, Conv, PadMode};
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

/// "Input: 6 × 6 of the source’s 512 × 512, the mean of its 3 channels, stretched to 0–9", or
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
        format!("{kept} of the source’s {whole}")
    } else {
        format!("the source’s {whole}")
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
    format!("Input: {} × {} × {} of the drawing", input.c, input.h, input.w)
}

/// "stride 2, padding 1, then ReLU", with only what is not as usual.
pub(super) fn of_layer(conv: &Conv) -> String {
    let (y, x) = (conv.geometry().y(), conv.geometry().x());
    let pair = |name: &str, y: usize, x: usize| match (y, x) {
        (1, 1) => None,
        _ if y == x => Some(format!("{name} {y}")),
        _ => Some(format!("{name} {y} down and {x} across")),
    };
    let mode = conv.geometry().pad_mode();
    let mode = if mode == PadMode::Zeros { String::new() } else { format!(" ({mode})") };
    let padding = match [y.pad, x.pad] {
        [[0, 0], [0, 0]] => None,
        [[all, bottom], sides] if [bottom, sides[0], sides[1]] == [all; 3] => {
            Some(format!("padding {all}{mode}"))
        }
        [[top, bottom], [left, right]] => {
            Some(format!("padding {top} top {left} left {bottom} bottom {right} right{mode}"))
        }
    };
    let clauses = [
        pair("stride", y.stride, x.stride),
        pair("dilation", y.dilation, x.dilation),
        padding,
        (conv.groups() > 1).then(|| format!("{} groups", conv.groups())),
        (conv.activation != Activation::None).then(|| format!("then {}", conv.activation.title())),
    ];
    Vec::from_iter(clauses.into_iter().flatten()).join(", ")
}
