//! A picture on screen has the screen's pixels. While a figure is being taken from the window,
//! each also leaves a way to paint it again with a file's.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Color32, Context, Id, LayerId, Painter, Rect, Vec2};

use super::{FlatPicture, Palette, Picture, Screen, Viewport};
use crate::compute::engine::{Flat, TileRequest, Value};
use crate::math::layout::Folding;

/// Paints a picture anew, moved by so much.
pub type Redraw = Arc<dyn Fn(&Painter, &Screen, Vec2) + Send + Sync>;

/// By the layer, and the number in it, of the picture's shape.
pub type Redraws = HashMap<(LayerId, usize), Redraw>;

fn store() -> Id {
    Id::unique("redraws")
}

/// Gives those since the last call, if that wanted any.
pub fn take(ctx: &Context, wants_more: bool) -> Option<Redraws> {
    ctx.data_mut(|data| {
        let kept = data.remove_temp::<Redraws>(store());
        if wants_more {
            data.insert_temp(store(), Redraws::new());
        }
        kept
    })
}

/// The number that the next shape of `layer` gets.
pub fn next_shape(ctx: &Context, layer: LayerId) -> usize {
    ctx.graphics(|layers| layers.get(layer).map_or(0, |shapes| shapes.next_idx().0))
}

/// For the [`Picture`] that `painter` paints next.
pub(super) fn offer_tiles(
    painter: &Painter,
    value: &Arc<Value>,
    image: usize,
    region: Rect,
    tiles: &[(Rect, TileRequest)],
    palette: &Palette,
) {
    offer(painter, || {
        let (value, tiles, palette) = (value.clone(), tiles.to_vec(), palette.clone());
        Arc::new(move |painter, screen, shift| {
            let tiles = tiles.iter().map(|&(rect, tile)| (rect.translate(shift), tile));
            let tiles = Vec::from_iter(tiles);
            Picture::new(screen).paint(painter, (&value, image), region, &tiles, &palette);
        })
    });
}

/// For a [`FlatPicture`], whose buffer is then sampled anew too.
pub(super) fn offer_flat(
    painter: &Painter,
    flat: &Flat,
    folding: Folding,
    viewport: Viewport,
    tile: TileRequest,
    palette: &Palette,
    paper: Color32,
) {
    offer(painter, || {
        let (flat, palette) = (flat.clone(), palette.clone());
        Arc::new(move |painter, screen, shift| {
            let moved = Viewport { screen: viewport.screen.translate(shift), ..viewport };
            FlatPicture::new(screen).paint(
                painter,
                (&flat, folding),
                moved,
                (tile, &palette),
                paper,
            );
        })
    });
}

/// The first offer for a shape stands, since it has the most behind it.
fn offer(painter: &Painter, redraw: impl FnOnce() -> Redraw) {
    let (ctx, layer) = (painter.ctx(), painter.layer_id());
    if let Some(mut redraws) = ctx.data_mut(|data| data.remove_temp::<Redraws>(store())) {
        let (redraw, opacity) = (redraw(), painter.opacity());
        let faded: Redraw = Arc::new(move |painter, screen, shift| {
            let mut painter = painter.clone();
            painter.set_opacity(opacity);
            redraw(&painter, screen, shift);
        });
        redraws.entry((layer, next_shape(ctx, layer))).or_insert(faded);
        ctx.data_mut(|data| data.insert_temp(store(), redraws));
    }
}
