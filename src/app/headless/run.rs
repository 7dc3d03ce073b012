//! Runs a scene, and writes its result.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::explain::order_by_evidence;
use super::{Input, Tell, sequence};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode, Snapshot};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::kernel::Kernel;
use crate::compute::plan;
use crate::debug::check::{self, Case};
use crate::draw::display::Page;
use crate::draw::export::{self, GridRenderer};
use crate::math::budget;
use crate::model::evaluation::{Evaluator, Request, Stream};
use crate::model::network::Results;
use crate::model::scene::{SceneFile, Shapes, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultFormat {
    /// A .npy with the result's own axes.
    Array,
    /// A flat .npy of the last kernel's output, as it lies in memory.
    Memory,
    /// A .png, an .svg or a .pdf of the labelled grid of maps.
    Grid,
    /// A .npy with a row for every picture of the source.
    Stack,
    /// A .npz with such an array for each layer.
    Archive,
    /// An .mp4 with the grid of every picture.
    Video,
}

/// A scene that has been lowered for its input.
pub struct SceneRun {
    pub file: SceneFile,
    pub input: Input,
    pub shapes: Shapes,
    /// The wanted layers' positions, and what to call them. Only an archive holds several.
    pub layers: Vec<usize>,
    pub names: Vec<String>,
    pub results: Results,
    /// The layer was asked for by name, so a grid too computes only what it needs.
    pub is_alone: bool,
}

impl SceneRun {
    /// Gives whether the user's own kernels were right, and no picture was left out. `gpu` may be an
    /// error if no layer needs it. `program` is the path of convscope.
    pub fn write(
        self,
        path: &Path,
        format: ResultFormat,
        gpu: Result<Arc<Gpu>, GpuError>,
        program: &Path,
        progress: &Progress,
        tell: Tell,
    ) -> Result<bool> {
        let Self { file, input, shapes, layers, names, results, is_alone } = self;
        let (graph, dims) = (results.graph, results.dims[0].clone());
        let misfits = file.scene.stack_input(&shapes).map(|input| file.scene.misfits(input));
        for (layer, misfit) in misfits.unwrap_or_default() {
            tell(format!("layer {}: {}", layer + 1, misfit.adaptation()));
        }

        let needs_gpu = matches!(format, ResultFormat::Grid | ResultFormat::Video)
            || graph.nodes().any(|(_, node)| node.kernel != Kernel::Reference);
        let device = gpu.as_ref().ok().filter(|_| needs_gpu);
        let budget = device.map_or_else(budget::in_system_memory, |gpu| gpu.target.memory_budget);
        plan::check_memory(&graph, budget)?;
        let frame = input.into_frame(&file.scene, tell)?;
        if let Some(lowered) = &shapes.graph {
            lowered.network.check_bytes(&frame)?;
        }

        let mut is_right = true;
        for (kernel, case) in Case::of_scene(&file.scene, &shapes) {
            is_right &= try_own_kernel(program, &kernel, &case, tell)?;
        }

        let is_raw = format == ResultFormat::Memory;
        if let ResultFormat::Stack | ResultFormat::Archive | ResultFormat::Video = format {
            let gpu = needs_gpu.then_some(gpu).transpose()?;
            let has_own_kernel = graph.nodes().any(|(_, node)| node.kernel.path().is_some());
            if let Some(gpu) = gpu.as_ref().filter(|_| has_own_kernel) {
                let first = Engine::new(gpu.clone(), RunMode::Once).run(&Job::new(graph, frame))?;
                is_right &= own_kernels_match(&first, gpu, tell)?;
            }
            is_right &= match gpu {
                Some(gpu) if format == ResultFormat::Video => {
                    sequence::write_video(path, file, is_alone, gpu, progress, tell)?
                }
                gpu => {
                    let stream = Stream { scene: &file.scene, layers: &layers, gpu };
                    let names = (format == ResultFormat::Archive).then_some(&names[..]);
                    sequence::write_arrays(path, stream, names, progress, tell)?
                }
            };
        } else if format == ResultFormat::Grid {
            let mut request = Request::still(file.scene, frame, &file.view);
            request.focus.alone = is_alone;
            is_right &= write_grid(path, request, &file.view, gpu?, tell)?;
        } else if needs_gpu {
            let job = Job { inspect: is_raw.then(|| graph.last()), ..Job::new(graph, frame) };
            is_right &= write_array(path, job, &dims, gpu?, tell)?;
        } else {
            let result = graph.reference(frame.into_tensor(), &Progress::default())?;
            let dims = if is_raw { vec![result.shape().count()] } else { dims };
            export::npy(path, &dims, result.values())?;
        }
        Ok(is_right)
    }
}

fn write_grid(
    path: &Path,
    request: Request,
    view: &View,
    gpu: Arc<Gpu>,
    tell: Tell,
) -> Result<bool> {
    let mut evaluator = Evaluator::new(Engine::new(gpu.clone(), RunMode::Once));
    let view_data = evaluator.show(request, &Progress::default())?;
    if let Some(problem) = &view_data.rival_problem {
        anyhow::bail!(
            "the other side of the scene's {}: {problem}",
            view.mode.to_string().to_lowercase()
        );
    }
    let is_right = own_kernels_match(&view_data.snapshot, &gpu, tell)?;
    let view = &mut view.clone();
    order_by_evidence(view, &view_data, &gpu)?;
    let shape = view_data.maps.shape();
    let drawn = Page::maps(&view_data, view).len();
    if view_data.portrait.is_some() && shape.n > 1 {
        tell(format!("the picture shows image {} of {}", view_data.maps.image, shape.n));
    } else if shape.n > 1 || (drawn < shape.c && view_data.portrait.is_none()) {
        let image = view_data.maps.image;
        tell(format!("the grid shows {drawn} maps of image {image} of the {shape} result"));
    }
    GridRenderer::write(path, gpu, view_data, view)?;
    Ok(is_right)
}

/// If `job` inspects its last node, the array is that node's memory.
fn write_array(path: &Path, job: Job, dims: &[usize], gpu: Arc<Gpu>, tell: Tell) -> Result<bool> {
    let is_raw = job.inspect.is_some();
    let snapshot = Engine::new(gpu.clone(), RunMode::Once).run(&job)?;
    let is_right = own_kernels_match(&snapshot, &gpu, tell)?;
    let result = snapshot.result().clone();
    // Frees the input and the earlier layers before the result is read back.
    drop((job, snapshot));
    match result.memory {
        Some(memory) => {
            let flat = gpu.scoped(|| memory.read_result(&gpu))?;
            export::npy(path, &[flat.len()], &flat)?;
        }
        None => {
            ensure!(!is_raw, "--raw needs a last layer that runs on the GPU");
            export::value(path, dims, &result.value, &gpu, &Progress::default())?;
        }
    }
    Ok(is_right)
}

/// Tries a user's kernel in a child process, before it runs in this one. Gives whether it was right.
fn try_own_kernel(program: &Path, kernel: &Kernel, case: &Case, tell: Tell) -> Result<bool> {
    if !matches!(kernel, Kernel::Described(_)) || kernel.path().is_none() {
        return Ok(true);
    }
    let check::Trial { symptoms, unsimulated } =
        check::trial(program, kernel, Some(case), &Progress::default())?;
    unsimulated.into_iter().for_each(tell);
    for symptom in &symptoms {
        ensure!(!symptom.kind.is_dangerous(), "{kernel} was not run. {}", symptom.text);
        tell(format!("{kernel} is wrong: it was first tried on noise. {}", symptom.text));
    }
    Ok(symptoms.is_empty())
}

/// A trial is on a small layer, so a user's kernel is also checked on the real one.
fn own_kernels_match(snapshot: &Snapshot, gpu: &Gpu, tell: Tell) -> Result<bool> {
    let mut all_match = true;
    for (id, node) in snapshot.graph.nodes().filter(|(_, node)| node.kernel.path().is_some()) {
        let check = gpu.scoped(|| check::spot_check(snapshot, gpu, id, 0))?;
        if !check.passed {
            let (kernel, at) = (&node.kernel, check.worst_at);
            tell(format!("{kernel} is wrong: it differs from the reference at {at}"));
        }
        all_match &= check.passed;
    }
    Ok(all_match)
}
