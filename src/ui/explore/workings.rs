//! The arithmetic of the cursor's output, always of the frame that is drawn.

use std::sync::Arc;

use crate::compute::gpu::GpuError;
use crate::math::tensor::Index;
use crate::model::evaluation::{ViewData, Working};
use crate::ui::ViewContext;
use crate::ui::query::Query;

/// Each frame comes with the working for where the cursor was. This follows the cursor from there.
#[derive(Default)]
pub(crate) struct Workings(Query<(u64, Index), Result<Working, GpuError>>);

impl Workings {
    /// It may be of an output that the cursor has just left, and is never of another frame.
    pub(crate) fn get<'a>(
        &'a mut self,
        cx: &ViewContext,
        view_data: &'a Arc<ViewData>,
    ) -> Option<Result<&'a Working, &'a GpuError>> {
        let (at, brought) = (cx.explained(view_data), view_data.working.as_ref());
        if brought.is_some_and(|working| working.at == at) {
            return brought.map(Ok);
        }
        let (gpu, owned) = (cx.screen.gpu.clone(), view_data.clone());
        let read = move || gpu.scoped(|| Working::of(&gpu, &owned, at));
        match self.0.get(&cx.ctx, (view_data.serial, at), read) {
            Some(((serial, _), working)) if *serial == view_data.serial => Some(working.as_ref()),
            _ => brought.map(Ok),
        }
    }
}
