//! What `top` and `synthesize` share: a layer of a scene, some of its maps, and a sheet of them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::flags::SceneFlags;
use super::tell;
use crate::base::files;
use crate::compute::gpu::Gpu;
use crate::draw::display::MapFace;
use crate::draw::export::{self, Canvas, FaceSheet, Format, Style};
use crate::explain::ExplainError;
use crate::explain::likes::bare;
use crate::math::op::Op;
use crate::math::tensor::Shape;
use crate::model::scene::Scene;
use crate::source::Pictures;

pub(super) struct ChosenMaps {
    pub scene: Scene,
    /// Of the source's first frame.
    pub frame: Shape,
    pub layer: usize,
    pub title: String,
    pub maps: Vec<usize>,
    pub gpu: Arc<Gpu>,
}

impl ChosenMaps {
    /// With no `maps`, it has them all.
    pub(super) fn new(
        input: &OsStr,
        flags: &SceneFlags,
        maps: &[usize],
        output: Option<&Path>,
    ) -> Result<Self> {
        flags.refuse_a_kernel()?;
        if let Some(path) = output {
            ensure!(files::extension(path) == "png", "-o {}: it must be a .png", path.display());
        }
        let mut file = flags.open(input, output)?;
        file.view.frame = Pictures::first_readable(&file.scene.source, file.scene.axes)?;
        // A scan tells of its pictures itself, and synthesis uses none.
        let of_the_input = format!("{}: ", file.scene.source.title());
        let is_array = file.scene.source.is_tensor();
        let tell = |note: String| {
            if is_array || !note.starts_with(&of_the_input) {
                tell(note);
            }
        };
        let frame =
            flags.layer_flags.options().load(&mut file, input, &tell)?.shape(&file.scene)?;
        let scene = Scene { hidden: file.scene.hidden.clone(), ..bare(&file.scene) };
        let network = scene.lower(frame)?.complete()?.network;
        let layer = flags.network_flags.layer(&network)?.map_or_else(|| network.output(), Ok)?;
        let shape = network.grid(layer).map_or(network.shape(layer)?, Op::output);
        if let Some(&map) = maps.iter().find(|&&map| map >= shape.c) {
            return Err(ExplainError::NoMap { map, shape }.into());
        }
        let maps = if maps.is_empty() { (0..shape.c).collect() } else { maps.into() };
        let title = network.layers[layer].title.clone();
        Ok(Self { scene, frame, layer, title, maps, gpu: Gpu::open()? })
    }

    pub(super) fn write(&self, path: &Path, faces: Vec<MapFace>, footnote: String) -> Result<()> {
        let sheet = FaceSheet { faces, footnote };
        let pixels = Format::Png.nearest_size(export::Subject::own_size(&sheet, true));
        let style = Style::new(pixels, egui::Theme::Dark);
        Canvas::new(self.gpu.clone(), style.theme).write(path, &style, &[&sheet])
    }
}
