//! What a figure is, and the choices with which it becomes a file.

use std::path::Path;

use anyhow::{Result, ensure};
use egui::{Color32, Theme, Ui, Vec2, vec2};

use crate::base::files;
use crate::draw::display::{Screen, theme};

/// Something that can be drawn at any size, in either theme.
pub trait Subject: Send + Sync {
    /// Pixels to a point.
    fn density(&self, style: &Style) -> f32;

    /// Fills `ui`. The background is there already.
    fn paint(&self, ui: &mut Ui, screen: &Screen, style: &Style) -> Result<()>;

    /// The width and height that suit it, in pixels. It may block.
    fn own_size(&self, with_text: bool) -> [usize; 2];

    /// Whether a GIF must keep its small flat colours, such as a legend's, before a photo's shades.
    fn is_a_drawing(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    /// Width and height.
    pub pixels: [usize; 2],
    pub theme: Theme,
    pub is_transparent: bool,
    /// Otherwise the figure is alone.
    pub with_text: bool,
    /// Whether an enlarged map is interpolated between its values.
    pub is_smooth: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Format {
    Png,
    Svg,
    Pdf,
    Gif,
    #[strum(to_string = "MP4")]
    Mp4,
}

impl Format {
    pub const STILLS: &[Self] = &[Self::Png, Self::Svg, Self::Pdf];

    pub fn of(path: &Path) -> Option<Self> {
        let all = <Self as strum::VariantArray>::VARIANTS;
        all.iter().copied().find(|format| format.extension() == files::extension(path))
    }

    pub fn extension(self) -> String {
        self.to_string().to_lowercase()
    }

    pub fn moves(self) -> bool {
        matches!(self, Self::Gif | Self::Mp4)
    }

    /// The longest side, and the most pixels: those of 4K for what moves, and otherwise of 8K.
    fn limits(self) -> (usize, usize) {
        if self.moves() { (4096, 3840 * 2160) } else { (Style::LONGEST, 7680 * 4320) }
    }

    /// `pixels`, shrunk to within the limits, and made even for a video.
    pub fn nearest_size(self, pixels: [usize; 2]) -> [usize; 2] {
        let ((longest, most), [width, height]) = (self.limits(), pixels.map(|side| side as f64));
        let by = (longest as f64 / width.max(height)).min((most as f64 / (width * height)).sqrt());
        let unit = if self == Self::Mp4 { 2 } else { 1 };
        [width, height].map(|side| ((side * by.min(1.0)) as usize / unit).max(1) * unit)
    }
}

impl Style {
    pub const SLIDE: [usize; 2] = [1920, 1080];
    pub const LONGEST: usize = 8192;
    /// In a PDF. So [`Self::SLIDE`] is the usual slide of 13⅓ by 7½ inches.
    pub const PIXELS_AN_INCH: f32 = 144.0;

    /// With its text, on the theme's background.
    pub fn new(pixels: [usize; 2], theme: Theme) -> Self {
        Self { pixels, theme, is_transparent: false, with_text: true, is_smooth: false }
    }

    pub fn size(&self) -> Vec2 {
        vec2(self.pixels[0] as f32, self.pixels[1] as f32)
    }

    /// That at which type is as large as on a slide of 960×540 points; but at a subject's own
    /// `pixels`, its own `density`.
    pub(super) fn density_unless(&self, (pixels, density): ([usize; 2], f32)) -> f32 {
        let area = self.size().x * self.size().y;
        if pixels == self.pixels { density } else { (area / (960.0 * 540.0)).sqrt() }
    }

    /// A light figure is white, so that it has no edge on a slide or a page.
    pub fn background(&self) -> Color32 {
        match self.theme {
            _ if self.is_transparent => Color32::TRANSPARENT,
            Theme::Dark => theme::DARK.canvas,
            Theme::Light => Color32::WHITE,
        }
    }

    /// Whether a file of `format` can be made so.
    pub fn check(&self, format: Format) -> Result<()> {
        let ((longest, most), [width, height]) = (format.limits(), self.pixels);
        ensure!(
            width.max(height) <= longest && (1..=most).contains(&(width * height)),
            "{width}×{height} is past the limit for {format}: {longest} pixels a side, and {:.1} million in all",
            most as f32 / 1e6
        );
        ensure!(
            format != Format::Mp4 || (width | height).is_multiple_of(2),
            "the sides of an MP4 must be even, and {width}×{height} has an odd one"
        );
        ensure!(
            !(format.moves() && self.is_transparent),
            "only a PNG, an SVG or a PDF can be transparent"
        );
        Ok(())
    }
}
