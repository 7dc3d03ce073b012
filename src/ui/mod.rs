//! The window. A [`Session`] holds the state; views draw it and edit it, and hold no logic.

mod app;
mod debug;
mod explore;
mod focus;
mod icon;
mod layer;
mod learn;
mod network;
mod query;
mod resize_guard;
mod restart;
mod session;
mod shell;
mod side;
mod typeahead;
mod widgets;

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
pub use app::App;
use eframe::egui_wgpu::{WgpuConfiguration, WgpuSetup, WgpuSetupCreateNew};
use resize_guard::ResizeGuard;
pub use restart::{AFTER_FAILURE, Failure, Restart};
pub use session::{Export, Session, Stale};

use crate::gpu::{self, Gpu, GpuError};
use crate::scene::{Origin, SceneFile, Workspace};

/// What the window starts with.
#[derive(Default)]
pub struct Launch {
    /// Without one, the last unsaved edits or else the first launch's scene.
    pub scene: Option<SceneFile>,
    /// That scene as its file has it, before any flags.
    pub saved: Option<(SceneFile, Origin)>,
    pub dropped: Vec<PathBuf>,
    pub camera_allowed: bool,
    pub workspace: Option<Workspace>,
    /// Where unsaved edits and grabbed stills are kept.
    pub data_folder: PathBuf,
    /// Otherwise paths are typed into a field.
    pub system_dialogs: bool,
    /// The path of convscope, which is started again to try users' kernels.
    pub program: PathBuf,
    /// What ended the run that this one takes over from.
    pub after: Option<Failure>,
}

impl Launch {
    pub fn for_user() -> Self {
        let folders = directories::ProjectDirs::from("", "", "convscope");
        let data_folder =
            folders.map_or_else(|| PathBuf::from(".convscope"), |f| f.data_local_dir().to_owned());
        let program = std::env::current_exe().unwrap_or_default();
        Self { data_folder, program, system_dialogs: true, ..Self::default() }
    }
}

/// eframe makes the device, with the limits and features that the engine wants.
pub fn wgpu_setup() -> WgpuSetup {
    WgpuSetup::CreateNew(WgpuSetupCreateNew {
        instance_descriptor: gpu::instance_descriptor(),
        native_adapter_selector: Some(Arc::new(|adapters, surface| {
            let able = adapters
                .iter()
                .filter(|adapter| surface.is_none_or(|s| adapter.is_surface_supported(s)));
            gpu::preferred(able).map_err(|error| error.to_string())
        })),
        device_descriptor: Arc::new(gpu::device_descriptor),
        ..WgpuSetupCreateNew::without_display_handle()
    })
}

pub fn run(launch: Launch) -> Result<()> {
    let event_loop = winit::event_loop::EventLoop::with_user_event().build();
    let event_loop = event_loop
        .ok()
        .context("there is no display to open the window on; the subcommands need none")?;
    let icon =
        eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon/convscope.png"))?;
    let viewport = egui::ViewportBuilder::default().with_app_id("convscope").with_icon(icon);
    let defaults = eframe::NativeOptions::default();
    let options = eframe::NativeOptions {
        viewport: viewport.with_inner_size([1440.0, 860.0]).with_min_inner_size([1120.0, 620.0]),
        wgpu_options: WgpuConfiguration {
            wgpu_setup: wgpu_setup(),
            ..defaults.wgpu_options.clone()
        },
        // A map's colours are its values.
        dithering: false,
        ..defaults
    };
    let (gpu, restart) = (OnceLock::new(), Restart::new(&launch));
    let create = |creation: &eframe::CreationContext| {
        let app = App::new(creation, launch);
        gpu.get_or_init(|| app.session.screen.gpu.clone());
        Ok(Box::new(app) as Box<dyn eframe::App>)
    };
    let window = eframe::create_native("convscope", options, Box::new(create), &event_loop);
    // eframe panics if it draws on a lost device.
    let run = || event_loop.run_app(&mut ResizeGuard { window, gpu: &gpu });
    let ended = panic::catch_unwind(AssertUnwindSafe(run));
    match (gpu.get(), ended) {
        (Some(gpu), _) if gpu.is_lost() => return restart.after(Failure::GpuLost),
        (Some(_), Err(_)) => return restart.after(Failure::Panic),
        (_, ended) => ended.unwrap_or_else(|cause| panic::resume_unwind(cause))?,
    }
    if gpu.get().is_none() {
        // eframe keeps to itself why it could not start. If a device opens with no window, it was the display.
        return Err(GpuError::CannotPresent(Gpu::open()?.info.name.clone()).into());
    }
    Ok(())
}
