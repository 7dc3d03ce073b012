use std::sync::{Arc, Weak};

use egui::emath::GuiRounding;
use egui::{Color32, Painter, Rect, Vec2, pos2, vec2};

use super::blit::Part;
use super::{Palette, Screen, Viewport, redraw};
use crate::compute::engine::{Atlas, AtlasRequest, TileRequest, Value};
use crate::compute::gpu::GpuError;
use crate::model::evaluation::Maps;

/// Tiles of a tensor on screen. They are made again only when the values or the view change.
pub struct Picture {
    screen: Screen,
    drawn: Option<Drawn>,
}

struct Drawn {
    value: Weak<Value>,
    request: AtlasRequest,
    atlas: Atlas,
    texture: wgpu::BindGroup,
}

/// A source in colour if it has three channels; otherwise `channel` in grey.
pub fn source_tile(source: &Maps, channel: usize) -> TileRequest {
    match source.shape().c {
        3 => TileRequest::Rgb([0, 1, 2].map(|c| (c, source.scales[c].ends()))),
        channels => Palette::grey_tile(channel.min(channels - 1), source.scales[0]),
    }
}

impl Picture {
    pub fn new(screen: &Screen) -> Self {
        Self { screen: screen.clone(), drawn: None }
    }

    /// Paints `region` of one image of `value`, in map pixels, into each tile's rectangle. The
    /// rectangles are of one size. Where the region reaches past the map, nothing is painted.
    pub fn paint(
        &mut self,
        painter: &Painter,
        (value, image): (&Arc<Value>, usize),
        region: Rect,
        tiles: &[(Rect, TileRequest)],
        palette: &Palette,
    ) {
        let Some(&(first, _)) =
            tiles.first().filter(|(rect, _)| rect.is_positive() && region.is_positive())
        else {
            return;
        };
        let (viewport, density) = (Viewport { screen: first, region }, painter.pixels_per_point());
        let map = Rect::from_min_size(
            pos2(0.0, 0.0),
            vec2(value.shape().w as f32, value.shape().h as f32),
        );
        let covered = viewport.to_screen(map.intersect(region)).round_to_pixels(density);
        let pixels = (covered.size() * density).round();
        if !(pixels.x >= 1.0 && pixels.y >= 1.0) {
            return;
        }
        let corners = [covered.min, covered.max].map(|corner| viewport.to_map(corner));
        let request = AtlasRequest {
            image,
            origin: corners[0].into(),
            extent: (corners[1] - corners[0]).into(),
            tile_size: [pixels.x, pixels.y]
                .map(|side| (side as usize).min(self.screen.gpu.target.max_image_side)),
            tiles: tiles.iter().map(|&(_, tile)| tile).collect(),
            colouring: palette.colouring.clone(),
        };
        let size = Vec2::from(request.tile_size.map(|side| side as f32));
        let drawn = match self.draw(value, request) {
            Ok(drawn) => &*self.drawn.insert(drawn),
            Err(error) => {
                painter.error(first.min, error);
                return;
            }
        };
        let parts = tiles.iter().zip(&drawn.atlas.corners).map(|((rect, _), &[x, y])| Part {
            texels: Rect::from_min_size(pos2(x as f32, y as f32), size),
            place: covered.translate(rect.min - first.min),
        });
        let tint = Color32::WHITE.gamma_multiply(painter.opacity());
        redraw::offer_tiles(painter, value, image, region, tiles, palette);
        painter.add(self.screen.blit(&drawn.texture, parts.collect(), tint));
    }

    fn draw(&mut self, value: &Arc<Value>, request: AtlasRequest) -> Result<Drawn, GpuError> {
        let is_current = |drawn: &mut Drawn| {
            drawn.value.as_ptr() == Arc::as_ptr(value) && drawn.request == request
        };
        if let Some(current) = self.drawn.take_if(is_current) {
            return Ok(current);
        }
        let old = self.drawn.take();
        let atlas = value.atlas(&self.screen.gpu, &request, old.as_ref().map(|old| &old.atlas))?;
        let same = old.filter(|old| old.atlas.texture == atlas.texture);
        let texture = same.map_or_else(|| self.screen.bind(&atlas.texture), |same| same.texture);
        Ok(Drawn { value: Arc::downgrade(value), request, atlas, texture })
    }
}
