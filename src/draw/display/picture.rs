use std::sync::{Arc, Weak};

use eframe::egui_wgpu::Renderer;
use egui::emath::GuiRounding;
use egui::epaint::mutex::RwLock;
use egui::{Color32, Mesh, Painter, Rect, TextureId, pos2, vec2};

use super::{Palette, Viewport};
use crate::compute::engine::{Atlas, AtlasRequest, TileRequest, Value};
use crate::compute::gpu::Gpu;
use crate::model::evaluation::Maps;

/// Where egui draws: the device, and the renderer that knows its textures.
#[derive(Clone)]
pub struct Screen {
    pub gpu: Arc<Gpu>,
    pub renderer: Arc<RwLock<Renderer>>,
}

/// Tiles of a tensor on screen. They never pass through the CPU, and are made again only when
/// the values or the view change.
pub struct Picture {
    screen: Screen,
    drawn: Option<Drawn>,
}

struct Drawn {
    value: Weak<Value>,
    request: AtlasRequest,
    atlas: Atlas,
    id: TextureId,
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
        let drawn = match self.draw(value, request) {
            Ok(drawn) => drawn,
            Err(error) => {
                painter.error(first.min, error);
                return;
            }
        };

        let [width, height] =
            [0, 1].map(|axis| drawn.request.tile_size[axis] as f32 / drawn.atlas.size[axis] as f32);
        let mut mesh = Mesh::with_texture(drawn.id);
        for (i, (rect, _)) in tiles.iter().enumerate() {
            let corner = pos2(
                (i % drawn.atlas.columns) as f32 * width,
                (i / drawn.atlas.columns) as f32 * height,
            );
            let uv = Rect::from_min_size(corner, vec2(width, height));
            mesh.add_rect_with_uv(covered.translate(rect.min - first.min), uv, Color32::WHITE);
        }
        painter.add(mesh);
    }

    fn draw(
        &mut self,
        value: &Arc<Value>,
        request: AtlasRequest,
    ) -> Result<&Drawn, crate::compute::gpu::GpuError> {
        let is_current =
            |drawn: &Drawn| drawn.value.as_ptr() == Arc::as_ptr(value) && drawn.request == request;
        if !self.drawn.as_ref().is_some_and(is_current) {
            let Screen { gpu, renderer } = &self.screen;
            let atlas =
                value.atlas(gpu, &request, self.drawn.as_ref().map(|drawn| &drawn.atlas))?;
            let (mut renderer, filter) = (renderer.write(), wgpu::FilterMode::Nearest);
            let id = match &self.drawn {
                None => renderer.register_native_texture(&gpu.device, &atlas.texture, filter),
                Some(old) => {
                    if old.atlas.texture != atlas.texture {
                        renderer.update_egui_texture_from_wgpu_texture(
                            &gpu.device,
                            &atlas.texture,
                            filter,
                            old.id,
                        );
                    }
                    old.id
                }
            };
            self.drawn = Some(Drawn { value: Arc::downgrade(value), request, atlas, id });
        }
        Ok(self.drawn.as_ref().expect("it was just drawn"))
    }
}

impl Drop for Picture {
    fn drop(&mut self) {
        self.drawn.iter().for_each(|drawn| self.screen.renderer.write().free_texture(&drawn.id));
    }
}
