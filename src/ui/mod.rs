//! The window. Its views read the session through a [`ViewContext`], and send it commands.

mod app;
mod context;
mod cursor;
mod debug;
mod dialog;
mod explore;
mod export;
mod focus;
mod gesture;
mod icon;
mod layer;
mod learn;
mod likes;
mod network;
mod preferences;
mod query;
mod resize_guard;
mod restart;
mod shell;
mod side;
mod typeahead;
mod why;
mod widgets;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
pub use app::App;
use context::ViewContext;
use eframe::egui_wgpu::{WgpuConfiguration, WgpuSetup, WgpuSetupCreateNew};
pub use preferences::Preferences;
pub use query::was_busy;
use resize_guard::ResizeGuard;
pub use restart::{AFTER_FAILURE, Failure, Restart};

use crate::app::session::Start;
use crate::compute::gpu::{self, Gpu, GpuError};

/// What the window starts with.
#[derive(Default)]
pub struct Launch {
    pub start: Start,
    /// Otherwise paths are typed into a field.
    pub system_dialogs: bool,
    /// What ended the run that this one takes over from.
    pub after: Option<Failure>,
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

/// `opened` is called once the window is there.
pub fn run(launch: Launch, opened: impl FnOnce()) -> Result<()> {
    let event_loop = winit::event_loop::EventLoop::with_user_event().build();
    let event_loop = event_loop
        .ok()
        .context("there is no display to open the window on; the subcommands need none")?;
    let icon =
        eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon/convscope.png"))?;
    let viewport = Preferences::read(&launch.start.data_folder).viewport();
    let defaults = eframe::NativeOptions::default();
    let options = eframe::NativeOptions {
        viewport: viewport.with_app_id("convscope").with_icon(icon),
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
        gpu.get_or_init(|| app.session().gpu().clone());
        opened();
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
