//! The parts of the window that views offer as figures.

use std::cmp::Reverse;
use std::ops::Range;

use egui::{Context, LayerId, Ui};

use crate::draw::display::redraw::{self, Redraws, next_shape};
use crate::draw::export::WindowShape;
use crate::ui::ViewContext;

/// Where a view begins to paint something that can be exported.
pub(crate) struct FigureStart {
    layer: LayerId,
    shape: usize,
    remark: Option<String>,
}

/// Some of the shapes of this frame.
pub(crate) struct Region {
    name: &'static str,
    /// What its heading says after the layer's name.
    pub(super) remark: String,
    layer: LayerId,
    shapes: Range<usize>,
}

/// What was offered in this frame.
pub(super) struct Regions {
    all: Vec<Region>,
    /// `None` in the first frame in which they are wanted.
    redraws: Option<Redraws>,
}

impl FigureStart {
    pub(crate) fn here(ui: &Ui) -> Self {
        Self { layer: ui.layer_id(), shape: next_shape(ui.ctx(), ui.layer_id()), remark: None }
    }

    /// Says in its heading what it shows, where its name does not.
    pub(crate) fn of(self, remark: String) -> Self {
        Self { remark: Some(remark), ..self }
    }
}

impl ViewContext<'_> {
    /// The export dialog lists whatever has been painted since `start`, under this name.
    pub(crate) fn offer_figure(&mut self, name: &'static str, start: FigureStart) {
        let FigureStart { layer, shape, remark } = start;
        let remark = remark.unwrap_or_else(|| name.to_lowercase());
        let shapes = shape..next_shape(&self.ctx, layer);
        self.dialogs.regions.extend((!shapes.is_empty()).then_some(Region {
            name,
            remark,
            layer,
            shapes,
        }));
    }
}

impl Regions {
    /// Call it in each frame, when the views have been drawn.
    pub(super) fn take(cx: &mut ViewContext, are_wanted: bool) -> Self {
        let mut all = std::mem::take(&mut cx.dialogs.regions);
        // A workspace paints its main picture last.
        all.sort_by_key(|region| Reverse(region.shapes.start));
        Self { all, redraws: redraw::take(&cx.ctx, are_wanted) }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.all.iter().map(|region| region.name)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Region> {
        self.all.iter().find(|region| region.name == name)
    }

    pub(super) fn shapes(&self, ctx: &Context, region: &Region) -> Option<Vec<WindowShape>> {
        let Region { layer, shapes, .. } = region;
        let redraws = self.redraws.as_ref()?;
        ctx.graphics(|layers| {
            let numbered = layers.get(*layer)?.all_entries().enumerate();
            let own = numbered.take(shapes.end).skip(shapes.start);
            Some(
                own.map(|(i, shape)| (shape.clone(), redraws.get(&(*layer, i)).cloned())).collect(),
            )
        })
    }
}
