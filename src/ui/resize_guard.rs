//! wgpu refuses to resize a surface while another thread submits work, and the engine's threads
//! do. eframe has no hook around a resize, so its event handler is wrapped.

use std::sync::{Arc, OnceLock};

use eframe::{EframeWinitApplication, UserEvent};
use winit::application::ApplicationHandler;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::window::WindowId;

use crate::compute::gpu::Gpu;

pub(super) struct ResizeGuard<'a> {
    pub window: EframeWinitApplication<'a>,
    pub gpu: &'a OnceLock<Arc<Gpu>>,
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {
        $(fn $method(&mut self, event_loop: &ActiveEventLoop, $($argument: $type),*) {
            self.window.$method(event_loop, $($argument),*);
        })*
    };
}

impl ApplicationHandler<UserEvent> for ResizeGuard<'_> {
    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        match self.gpu.get().filter(|_| matches!(event, WindowEvent::Resized(_))) {
            Some(gpu) => gpu.exclusively(|| self.window.window_event(event_loop, id, event)),
            None => self.window.window_event(event_loop, id, event),
        }
    }

    pass_on! {
        resumed();
        new_events(cause: StartCause);
        user_event(event: UserEvent);
        device_event(id: DeviceId, event: DeviceEvent);
        about_to_wait();
        suspended();
        exiting();
        memory_warning();
    }
}
