//! A mask's classes as tints with outlines, to lay over a picture, and their legend.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use egui::{Color32, ColorImage, Painter, Rect, TextureHandle, TextureOptions, Vec2, pos2, vec2};

use super::{Palette, Viewport, number, theme};
use crate::math::tensor::Shape;
use crate::model::evaluation::{Mask, Portrait, Region};

/// Okabe and Ito's colours, which colour blindness keeps apart, and two more.
const COLOURS: [u32; 9] =
    [0xcc79a7, 0x56b4e9, 0xf0e442, 0x009e73, 0xd55e00, 0x0072b2, 0xe69f00, 0x8f5fe8, 0xffffff];
/// For the classes that are left when the colours have run out.
const OTHERS: Color32 = Color32::from_gray(128);
const TINT: f32 = 0.5;
const LEGEND_LINE: f32 = 18.0;
pub(super) const LEGEND_HEIGHT: f32 = 12.0 + 2.0 * LEGEND_LINE;

/// The tints are made again only when the mask or the part in sight changes.
#[derive(Default)]
pub(super) struct MaskPicture(Option<(Weak<Portrait>, Viewport, TextureHandle)>);

/// One line of a legend.
pub struct Entry {
    pub text: String,
    pub colour: Color32,
}

/// Each region's. A class keeps its colour from frame to frame, unless a larger region has that.
fn colours(mask: &Mask) -> Vec<Color32> {
    let mut free = COLOURS.map(Some);
    let colour = |region: &Region| {
        if region.is_background {
            return Color32::TRANSPARENT;
        }
        let mut tries = (0..free.len()).map(|step| (region.class as usize + step) % COLOURS.len());
        tries.find_map(|at| free[at].take()).map_or(OTHERS, theme::rgb)
    };
    mask.regions.iter().map(colour).collect()
}

/// The classes that have a colour of their own, the largest first, and then the others as one.
pub fn legend(mask: &Mask) -> Vec<Entry> {
    let regions = mask.regions.iter().zip(colours(mask));
    let (others, own): (Vec<_>, Vec<_>) = regions.partition(|&(_, colour)| colour == OTHERS);
    let entry = |name: &str, share, colour| {
        let name: String = name.chars().take(24).collect();
        Entry { text: format!("{name} {}", number::percent(share)), colour }
    };
    let mut entries: Vec<_> =
        own.into_iter().map(|(region, colour)| entry(&region.name, region.share, colour)).collect();
    if !others.is_empty() {
        let share = others.iter().map(|(region, _)| region.share).sum();
        entries.push(entry(&format!("{} more", others.len()), share, OTHERS));
    }
    entries
}

/// In centred lines.
pub(super) fn paint_legend(painter: &Painter, area: Rect, mask: &Mask) {
    const SWATCH: f32 = 11.0;
    const GAPS: f32 = 21.0;
    let colours = theme::colours(painter.ctx());
    let mut lines = vec![(0.0, Vec::new())];
    for Entry { text, colour } in legend(mask) {
        let text = painter.layout_no_wrap(text, theme::regular(11.5), colours.text);
        let width = SWATCH + GAPS + text.size().x;
        if lines[lines.len() - 1].0 + width > area.width() {
            lines.push((0.0, Vec::new()));
        }
        let (total, entries) = lines.last_mut().expect("there is a line");
        *total += width;
        entries.push((colour, text, width));
    }
    for (line, (total, entries)) in lines.into_iter().enumerate() {
        let y = area.top() + 6.0 + (line as f32 + 0.5) * LEGEND_LINE;
        let mut x = (area.center().x - total / 2.0 + 8.0).round();
        for (colour, text, width) in entries {
            let swatch = Rect::from_center_size(pos2(x + SWATCH / 2.0, y), Vec2::splat(SWATCH));
            painter.rect(swatch, 2, colour, (1.0, colours.weak), egui::StrokeKind::Inside);
            painter.galley(pos2(x + SWATCH + 5.0, y - text.size().y / 2.0), text, colours.text);
            x += width;
        }
    }
}

impl MaskPicture {
    /// `portrait` is a mask of maps of `shape`.
    pub(super) fn paint(
        &mut self,
        painter: &Painter,
        portrait: &Arc<Portrait>,
        shape: Shape,
        viewport: Viewport,
        palette: &Palette,
    ) {
        let Portrait::Mask(mask) = &**portrait else { return };
        self.0.take_if(|(of, old, _)| of.as_ptr() != Arc::as_ptr(portrait) || *old != viewport);
        let (.., texture) = self.0.get_or_insert_with(|| {
            let (ctx, density) = (painter.ctx(), painter.pixels_per_point());
            let most = ctx.input(|input| input.max_texture_side);
            let size = [0, 1].map(|axis| {
                ((viewport.screen.size()[axis] * density).round() as usize).clamp(1, most)
            });
            let image = tints(mask, shape, viewport.region, size, density, palette);
            (
                Arc::downgrade(portrait),
                viewport,
                ctx.load_texture("mask", image, TextureOptions::NEAREST),
            )
        });
        let whole = Rect::from_min_size(pos2(0.0, 0.0), vec2(1.0, 1.0));
        painter.image(texture.id(), viewport.screen, whole, Color32::WHITE);
    }
}

/// `region` of the mask in `size` pixels, each of the class under its centre.
fn tints(
    mask: &Mask,
    shape: Shape,
    region: Rect,
    size: [usize; 2],
    density: f32,
    palette: &Palette,
) -> ColorImage {
    let classes = mask.regions.iter().map(|region| Some(region.class));
    let mut inks: HashMap<_, _> = classes.zip(colours(mask)).collect();
    let [r, g, b, _] = palette.colouring.marks.nan;
    inks.insert(None, Color32::from_rgb(r, g, b));
    let [columns, rows] = [(0, shape.w), (1, shape.h)].map(|(axis, len)| {
        let step = region.size()[axis] / size[axis] as f32;
        let under = |i: usize| ((region.min[axis] + (i as f32 + 0.5) * step) as usize).min(len - 1);
        (0..size[axis]).map(under).collect::<Vec<_>>()
    });
    let class = |y: usize, x: usize| {
        mask.classes[rows[y.min(size[1] - 1)] * shape.w + columns[x.min(size[0] - 1)]]
    };
    let edge = (1.4 * density).round() as usize;
    let mut pixels = Vec::with_capacity(size[0] * size[1]);
    let mut last = (None, inks[&None]);
    for (y, x) in (0..size[1]).flat_map(|y| (0..size[0]).map(move |x| (y, x))) {
        let own = class(y, x);
        if own != last.0 {
            last = (own, inks[&own]);
        }
        let [up, left] = [y, x].map(|at| at.saturating_sub(edge));
        let is_inside =
            [class(up, x), class(y + edge, x), class(y, left), class(y, x + edge)] == [own; 4];
        pixels.push(if is_inside { last.1.gamma_multiply(TINT) } else { last.1 });
    }
    ColorImage::new(size, pixels)
}
