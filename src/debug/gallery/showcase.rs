//! An exhibit on one frame after another, and what diagnosis makes of it.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Rig, Run, Stage};
use crate::base::progress::Progress;
use crate::compute::engine::Value;
use crate::compute::gpu::Gpu;
use crate::compute::kernel::Kernel;
use crate::debug::compared::Compared;
use crate::diagnose::{Diagnosis, Dump, Question};
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::Shape;
use crate::model::scene::debugging::Exhibit;

#[derive(Clone, PartialEq)]
pub struct ExhibitSetup {
    pub exhibit: Exhibit,
    /// Which way to have the exhibit's fault.
    pub way: usize,
    /// The layer in sight, which is used if it leaves room for the fault.
    pub own: Option<(Op, Kernel)>,
    pub source: Shape,
}

/// Keeps a rig for as long as its setup stays the same.
#[derive(Default)]
pub struct Showcase(Option<(ExhibitSetup, Rig)>);

pub struct ExhibitFrame {
    pub stage: Arc<Stage>,
    pub compared: Compared,
    run: Run,
}

impl Showcase {
    pub fn show(
        &mut self,
        gpu: &Arc<Gpu>,
        setup: ExhibitSetup,
        source: &Value,
    ) -> Result<ExhibitFrame> {
        let rig = match self.0.take() {
            Some((old, rig)) if old == setup => rig,
            _ => setup.rig(gpu)?,
        };
        let (_, rig) = self.0.insert((setup, rig));
        let run = rig.run(source)?;
        let compared = Compared::new(gpu, run.expected.clone(), run.got.clone())?;
        Ok(ExhibitFrame { stage: rig.stage.clone(), run, compared })
    }
}

impl ExhibitSetup {
    fn rig(&self, gpu: &Arc<Gpu>) -> Result<Rig> {
        let own = self.own.as_ref().map(|(op, kernel)| (op, kernel));
        let stage = Arc::new(Stage::new(self.exhibit, own, self.source)?);
        let way = stage.ways.get(self.way).or(stage.ways.first());
        let way = way.context("it leaves no room for this fault")?;
        Ok(Rig::new(gpu.clone(), stage.clone(), way))
    }
}

impl ExhibitFrame {
    /// The diagnosis is told nothing but the values and their layout.
    pub fn diagnose(&self, gpu: &Gpu, progress: &Progress) -> Result<Diagnosis> {
        let dump = Dump::Values(self.run.got.read(gpu)?.into_values());
        let input = self.run.input.read(gpu)?;
        let layout = Layout::known("nchw");
        Ok(Question::new(self.stage.right.clone(), &[&input])
            .in_layout(Some(&layout))
            .diagnose(&dump, progress)?)
    }
}
