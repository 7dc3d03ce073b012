//! The theme and the window's size, which are kept from one launch to the next.

use std::io::Write;
use std::path::{Path, PathBuf};

use egui::{ThemePreference, Vec2, ViewportBuilder};
use serde::{Deserialize, Serialize};

use crate::base::files;

const FILE: &str = "window.toml";
const LEAST_SIZE: Vec2 = Vec2::new(1120.0, 620.0);
/// Any GPU can draw a window of this size.
const MOST_SIZE: Vec2 = Vec2::splat(4096.0);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub theme: ThemePreference,
    /// Width and height while it is not maximised.
    size: [f32; 2],
    maximised: bool,
}

/// Writes each change as it is made, so that it outlives a crash.
pub(super) struct Keeper {
    folder: PathBuf,
    kept: Preferences,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { theme: ThemePreference::System, size: [1440.0, 860.0], maximised: false }
    }
}

impl Preferences {
    /// A missing or damaged file gives the usual ones.
    pub fn read(data_folder: &Path) -> Self {
        let bytes = files::read_within(&data_folder.join(FILE), 1 << 16).unwrap_or_default();
        toml::from_slice(&bytes).unwrap_or_default()
    }

    pub fn viewport(self) -> ViewportBuilder {
        ViewportBuilder::default()
            .with_inner_size(Vec2::from(self.size).max(LEAST_SIZE).min(MOST_SIZE))
            .with_min_inner_size(LEAST_SIZE)
            .with_maximized(self.maximised)
    }

    fn write(self, data_folder: &Path) -> anyhow::Result<()> {
        let text = toml::to_string(&self)?;
        std::fs::create_dir_all(data_folder)?;
        Ok(files::write_atomically(&data_folder.join(FILE), |out| out.write_all(text.as_bytes()))?)
    }
}

impl Keeper {
    /// Also brings the theme back.
    pub(super) fn new(ctx: &egui::Context, data_folder: &Path) -> Self {
        let kept = Preferences::read(data_folder);
        if kept.theme != ThemePreference::System {
            ctx.set_theme(kept.theme);
        }
        Self { folder: data_folder.into(), kept }
    }

    pub(super) fn follow(&mut self, ctx: &egui::Context) {
        let window = ctx.input(|input| input.viewport().clone());
        let maximised = window.maximized == Some(true);
        let size = (ctx.viewport_rect().size() * ctx.zoom_factor()).round();
        let is_usual = !maximised && window.fullscreen != Some(true) && size.min_elem() > 1.0;
        let now = Preferences {
            theme: ctx.options(|options| options.theme_preference),
            size: if is_usual { size.into() } else { self.kept.size },
            maximised,
        };
        if std::mem::replace(&mut self.kept, now) != now
            && let Err(error) = now.write(&self.folder)
        {
            log::warn!("the theme and the window's size are not kept: {error}");
        }
    }
}
