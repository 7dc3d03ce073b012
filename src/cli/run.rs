use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::flags::{InputFlags, LayerFlags, check_output};
use super::network::NetworkFlags;
use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode, Snapshot};
use crate::compute::gpu::Gpu;
use crate::compute::kernel::Kernel;
use crate::compute::plan;
use crate::draw::display::Page;
use crate::draw::export::{self, GridRenderer};
use crate::math::budget;
use crate::model::evaluation::{Evaluator, Request};
use crate::model::scene::{SceneFile, Shapes};

#[derive(clap::Args)]
pub struct Args {
    /// A picture, tensor, video or scene; sample:NAME for a bundled photo, pattern:NAME for a test pattern
    input: OsString,
    /// A .npy for float32 (N, C, H, W), or a .png for the labelled grid of maps
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write the kernel's output flat, as it lies in memory, with NaN where nothing was written
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
    #[command(flatten)]
    network_flags: NetworkFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let as_picture = match &*files::extension(&args.output) {
        "npy" => false,
        "png" if !args.raw => true,
        "png" => bail!("--raw writes a .npy, not {}", args.output.display()),
        _ => bail!("-o {}: the output must be a .npy or a .png", args.output.display()),
    };
    let mut file = args.input_flags.open(&args.input)?;
    check_output(&args.output, &file, args.layer_flags.files())?;
    args.network_flags.apply(&mut file.scene)?;
    // Opening the device takes as long as reading a large photo.
    let (input, gpu) = rayon::join(|| args.layer_flags.load(&mut file, &args.input), Gpu::open);
    let (input, is_saved) = (input?, SceneFile::is_at(args.input.as_ref()));
    let shape = input.shape(&file.scene)?;
    log::info!("scene: {}", file.scene);

    if file.scene.network.is_none() {
        file.scene.check_limits(shape, budget::MAX_RESULTS)?;
    }
    let lowered = match file.scene.lower(shape)?.complete() {
        Err(problem) if is_saved => bail!("{}: {problem}", args.input.display()),
        Err(problem) => bail!(problem.cause),
        Ok(lowered) => lowered,
    };
    let (graph, dims) = args.network_flags.graph(&mut file, &lowered)?;
    let shapes = Shapes::of(lowered);
    let misfits = file.scene.stack_input(&shapes).map(|input| file.scene.misfits(input));
    for (layer, misfit) in misfits.unwrap_or_default() {
        eprintln!("layer {}: {}", layer + 1, misfit.adaptation());
    }

    let needs_gpu = as_picture || graph.nodes().any(|(_, node)| node.kernel != Kernel::Reference);
    let device = gpu.as_ref().ok().filter(|_| needs_gpu);
    let budget = device.map_or_else(budget::in_system_memory, |gpu| gpu.target.memory_budget);
    plan::check_memory(&graph, budget)?;
    let input = input.into_frame(&file.scene)?;

    let mut is_right = super::check::try_first(&file.scene, &shapes)?;

    if as_picture {
        let view = file.view;
        let mut evaluator = Evaluator::new(Engine::new(gpu?, RunMode::Once));
        let view_data =
            evaluator.show(Request::still(file.scene, input, &view), &Progress::default())?;
        is_right &= own_kernels_match(&view_data.snapshot, evaluator.engine.gpu())?;
        let (shape, drawn) = (view_data.maps.shape(), Page::maps(&view_data, &view).len());
        if shape.n > 1 || drawn < shape.c {
            eprintln!(
                "the grid shows {drawn} maps of image {} of the {shape} result",
                view_data.maps.image
            );
        }
        let mut camera = GridRenderer::new(evaluator.engine.gpu().clone(), egui::Theme::Dark);
        export::png(&args.output, &camera.grid(&view_data, &view)?)?;
    } else if !needs_gpu {
        let result = graph.reference(input.into_tensor());
        let dims = if args.raw { vec![result.shape().count()] } else { dims };
        export::npy(&args.output, &dims, result.values())?;
    } else {
        let gpu = gpu?;
        let job = Job { inspect: args.raw.then(|| graph.last()), ..Job::new(graph, input) };
        let snapshot = Engine::new(gpu.clone(), RunMode::Once).run(&job)?;
        is_right &= own_kernels_match(&snapshot, &gpu)?;
        let result = snapshot.result().clone();
        drop((job, snapshot));
        match result.memory {
            Some(memory) => {
                let flat = gpu.scoped(|| memory.read_result(&gpu))?;
                export::npy(&args.output, &[flat.len()], &flat)?;
            }
            None => {
                ensure!(!args.raw, "--raw needs a last layer that runs on the GPU");
                export::value(&args.output, &dims, &result.value, &gpu, &Progress::default())?;
            }
        }
    }
    Ok(super::verdict(is_right))
}

/// A trial is on a small layer, so a user's kernel is also checked on the real one.
fn own_kernels_match(snapshot: &Snapshot, gpu: &Gpu) -> Result<bool> {
    let mut all_match = true;
    for (id, node) in snapshot.graph.nodes().filter(|(_, node)| node.kernel.path().is_some()) {
        let check = gpu.scoped(|| snapshot.spot_check(gpu, id, 0))?;
        if !check.passed {
            eprintln!(
                "{} is wrong: it differs from the reference at {}",
                node.kernel, check.worst_at
            );
        }
        all_match &= check.passed;
    }
    Ok(all_match)
}
