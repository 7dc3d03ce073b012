//! The arithmetic of the cursor's output, always of the frame that is drawn.

use std::sync::Arc;

use crate::gpu::GpuError;
use crate::showing::{Showing, Working};
use crate::tensor::Index;
use crate::ui::ViewContext;
use crate::ui::query::Query;

/// Each frame comes with the working for where the cursor was. This follows the cursor from there.
#[derive(Default)]
pub struct Workings(Query<(u64, Index), Result<Working, GpuError>>);

impl Workings {
    /// It may be of an output that the cursor has just left, and is never of another frame.
    pub fn get<'a>(
        &'a mut self,
        cx: &ViewContext,
        showing: &'a Arc<Showing>,
    ) -> Option<Result<&'a Working, &'a GpuError>> {
        let (at, brought) = (cx.explained(showing), showing.working.as_ref());
        if brought.is_some_and(|working| working.at == at) {
            return brought.map(Ok);
        }
        let (gpu, owned) = (cx.screen.gpu.clone(), showing.clone());
        let read = move || gpu.scoped(|| Working::of(&gpu, &owned, at));
        match self.0.get(&cx.ctx, (showing.serial, at), read) {
            Some(((serial, _), working)) if *serial == showing.serial => Some(working.as_ref()),
            _ => brought.map(Ok),
        }
    }
}
