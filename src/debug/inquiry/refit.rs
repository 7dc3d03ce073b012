//! Other strides, dilations and paddings under which a dump of the wrong length would fit.

use crate::diagnose::Dump;
use crate::math::conv::Padding;
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::model::scene::Layer;

const MAX_OFFERED: usize = 5;

pub struct Refit {
    /// Such as "stride 2" and "padding 0". What stays as it was is left out.
    pub changes: Vec<String>,
    pub layer: Layer,
}

/// No file says how the filter moves, so the usual ways are tried. `op` is what `layer` does now.
/// Those with the fewest changes come first.
pub(super) fn refits(layer: &Layer, op: &Op, dump: &Dump, layout: Option<&Layout>) -> Vec<Refit> {
    let mut refits = Vec::new();
    let mut seen = vec![*op.geometry()];
    for other in usual_geometries(layer) {
        let Ok(other_op) = other.bare_op(op.input()) else { continue };
        if dump.fits(&other_op, layout) && !seen.contains(other_op.geometry()) {
            seen.push(*other_op.geometry());
            refits.push(Refit { changes: changes(layer, &other, &other_op), layer: other });
        }
    }
    refits.sort_by_key(|refit| refit.changes.len());
    refits.truncate(MAX_OFFERED);
    refits
}

fn usual_geometries(layer: &Layer) -> Vec<Layer> {
    let mut layers = Vec::new();
    for dilation in [layer.dilation, [1, 1], [2, 2]] {
        for stride in 1..=4 {
            for pad in (0..4).map(|pad| Padding::Sides([pad; 4])).chain([Padding::Same]) {
                layers.push(Layer { stride: [stride; 2], dilation, pad, ..layer.clone() });
            }
        }
    }
    layers
}

fn changes(old: &Layer, new: &Layer, new_op: &Op) -> Vec<String> {
    let mut changes = Vec::new();
    if new.stride != old.stride {
        changes.push(format!("stride {}", new.stride[0]));
    }
    if new.dilation != old.dilation {
        changes.push(format!("dilation {}", new.dilation[0]));
    }
    // `same` and a number can be two names for one padding.
    let with_old_padding = Layer { pad: old.pad, ..new.clone() }.geometry(new_op.input());
    if !with_old_padding.is_ok_and(|geometry| geometry == *new_op.geometry()) {
        changes.push(match new.pad {
            Padding::Sides([pad, ..]) => format!("padding {pad}"),
            _ => "padding same".into(),
        });
    }
    changes
}
