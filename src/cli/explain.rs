use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::bar::Bar;
use super::flags::{SceneFlags, pair, pixel, positive};
use super::network::find;
use super::{choices, tell};
use crate::app::headless::{ExplainRun, top_class};
use crate::base::files;
use crate::compute::gpu::Gpu;
use crate::draw::export::Origin;
use crate::explain::{Method, Question, Target};
use crate::math::budget;
use crate::math::tensor::Precision;
use crate::model::network::{ClassError, Network};
use crate::model::scene::SceneFile;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub(super) struct Args {
    /// A picture, tensor, video or scene; sample:NAME for a bundled photo
    input: OsString,
    /// A .npy for the values, a .png, .svg or .pdf for the heat map over the picture, or a .json for the
    /// maps that count most and for how far the heat map can be trusted
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Explain this class's score, before any final softmax or sigmoid; `top` is the highest. --layer is then
    /// the layer to attribute it to [default: the input or, for a CAM, the last layer with rows and columns]
    #[arg(long, value_name = "N|NAME", group = "target")]
    class: Option<String>,
    /// Explain the mean of this map of --layer, or of the last layer
    #[arg(long, value_name = "N", group = "target")]
    map: Option<usize>,
    /// Explain the map's value at this pixel
    #[arg(long, value_name = "Y,X", value_parser = pixel, conflicts_with = "class")]
    at: Option<[usize; 2]>,
    /// The earlier layer to attribute the map to [default: as for a class]
    #[arg(long, value_name = "NAME", conflicts_with = "class")]
    by: Option<String>,
    /// How to attribute it [default: hires-cam for a class, gradient for a map]
    #[arg(long, value_parser = choices::<Method>())]
    method: Option<Method>,
    /// The points on the path of integrated gradients [default: 50]
    #[arg(long, value_parser = positive)]
    steps: Option<usize>,
    /// What occlusion hides at once [default: a seventh of each side]
    #[arg(long, value_name = "S|H,W", value_parser = pair)]
    patch: Option<[usize; 2]>,
    #[command(flatten)]
    scene: SceneFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let format = files::extension(&args.output).parse().map_err(|_| {
        anyhow!(
            "-o {}: the output must be a .npy, a .png, a .svg, a .pdf or a .json",
            args.output.display()
        )
    })?;
    let is_method = |method| args.method == Some(method);
    ensure!(
        args.steps.is_none() || is_method(Method::Integrated),
        "--steps needs --method integrated"
    );
    ensure!(
        args.patch.is_none() || is_method(Method::Occlusion),
        "--patch needs --method occlusion"
    );
    let layer_options = args.scene.layer_flags.options();
    args.scene.refuse_a_kernel()?;
    let mut file = args.scene.open(&args.input, Some(&args.output))?;
    let (input, gpu) = rayon::join(|| layer_options.load(&mut file, &args.input, &tell), Gpu::open);
    let (input, scene) = (input?, &file.scene);
    let shape = input.shape(scene)?;
    if scene.network.is_none() {
        scene.check_limits(shape, budget::MAX_RESULTS)?;
    }
    if scene.precision != Precision::F32 {
        tell(format!("this is computed in f32: {} is too narrow for gradients", scene.precision));
    }
    let graph = Arc::new(scene.lower(shape)?.complete()?);
    let (frame, gpu) = (input.into_frame(scene, &tell)?, gpu?);
    let class = args.class.as_deref().map(|name| match graph.network.find_class(name) {
        Err(ClassError::Name { .. }) if name == "top" => {
            top_class(&graph.network, &frame, file.view.image, &gpu)
        }
        found => found.context("--class"),
    });
    let (target, question) = args.question(&graph.network, class.transpose()?)?;
    if scene.source.is_sequence() && !SceneFile::is_at(args.input.as_ref()) {
        tell(format!("{}: only its first picture is explained", scene.source.title()));
    }

    let ranked = question.layer;
    let run = ExplainRun { graph, frame, image: file.view.image, target, question, ranked };
    let origin = Origin { scene: Arc::new(scene.clone()), position: file.view.frame };
    let bar = Bar::new();
    let summary =
        run.write(&args.output, format, origin, gpu, &bar.progress(), &|note| bar.tell(note))?;
    drop(bar);
    println!("{summary}");
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn question(&self, network: &Network, class: Option<usize>) -> Result<(Target, Question)> {
        let layer = self.scene.network_flags.layer(network)?;
        let (target, by) = match class {
            Some(class) => (Target::Class(class), layer),
            None => {
                let layer = layer.map_or_else(|| network.output(), Ok)?;
                let map = self.map.expect("there is a class or a map");
                let by = self.by.as_ref().map(|name| find(network, "--by", name));
                (Target::Map { layer, map, at: self.at, before_activation: false }, by.transpose()?)
            }
        };
        let usual = Question::from(self.method.unwrap_or(Method::usual_for(target)));
        let steps = self.steps.unwrap_or(usual.steps);
        Ok((target, Question { layer: by, steps, patch: self.patch, ..usual }))
    }
}
