//! The flags that choose a trained model, and running one.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::flags::IntakeFlags;
use crate::base::progress::Progress;
use crate::compute::graph::NodeId;
use crate::math::tensor::Shape;
use crate::model::import::{Hub, Model, ModelSource};
use crate::model::network::{Accepted, Network, Results};
use crate::model::scene::{Intake, NetworkChoice, Scene, SceneFile, SceneGraph};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Network")]
pub(super) struct NetworkFlags {
    /// A .onnx file, a folder from timm's save_for_hf, or hf:OWNER/NAME[@REVISION], which is
    /// downloaded once
    #[arg(long, value_name = "MODEL")]
    net: Option<OsString>,
    /// An ONNX tensor's name, or a module's path such as layer2.0 [default: the first output]
    #[arg(long, value_name = "NAME")]
    pub layer: Vec<String>,
    #[command(flatten)]
    intake: IntakeFlags,
}

/// Reads the model that `--net` names, downloading it first if need be.
pub(super) fn open_model(argument: &OsStr) -> Result<NetworkChoice> {
    let source = ModelSource::try_from(argument).context("--net")?;
    if let ModelSource::Hub(repository) = &source {
        let is_terminal = std::io::stderr().is_terminal();
        let last_step = Mutex::new(None);
        let progress = Progress::watched(|status| {
            let Some(done) = status.done else { return true };
            let percent = (done * 100.0) as u32;
            let step = if is_terminal { percent } else { percent / 25 };
            let now = Some((step, status.stage.clone()));
            if std::mem::replace(&mut *last_step.lock().unwrap(), now.clone()) != now {
                let end = if is_terminal && percent < 100 { '\r' } else { '\n' };
                // It has to cover the line before.
                let width = if is_terminal { 22 } else { 0 };
                eprint!("downloading {source}: {percent}%, {:width$}{end}", status.stage);
            }
            true
        });
        Hub::for_user()
            .fetch(repository, &progress)
            .map_err(|error| anyhow::anyhow!("{source}: {error}"))?;
    }
    source.read()?;
    Ok(NetworkChoice::new(source))
}

impl NetworkFlags {
    pub(super) fn apply(&self, scene: &mut Scene) -> Result<()> {
        if let Some(argument) = &self.net {
            scene.set_network(open_model(argument)?);
        }
        let given = self.intake.alone();
        let Some(choice) = &mut scene.network else {
            let is_own = |name: &String| name.starts_with("layer ");
            ensure!(
                self.layer.iter().all(is_own),
                "--layer, and what a model is given, need --net"
            );
            ensure!(given == Intake::default(), "--fit, --normalize and their like need --net");
            return Ok(());
        };
        choice.intake = self.intake.over(choice.intake.clone());
        choice.intake.check().map_err(anyhow::Error::msg)?;
        let (model, title) = (choice.model.model()?, choice.model.title());
        if !choice.intake.is_for(&scene.source) {
            let is_for_pictures = given.sets_framing() || given.mean.or(given.std).is_some();
            ensure!(
                !is_for_pictures && given.bgr.is_none(),
                "a tensor goes in as it is: --fit, --crop, --interpolation, --mean, --std and --bgr \
                 are for pictures"
            );
            if given.normalize.is_some() {
                eprintln!("a tensor goes in as it is: --normalize is for pictures");
            }
        } else if choice.intake.guesses_values(&model) {
            eprintln!("{title}: the picture is normalised as for ImageNet; --normalize chooses");
        } else if given.mean.or(given.std).is_some() && choice.intake.is_in_levels(&model) {
            eprintln!("{title}: the mean and deviation are taken to be of values from 0 to 255");
        }
        Ok(())
    }

    /// Selects `--layer`, or the first that is worth seeing. With no flags, a scene's missing
    /// model is left for the window to deal with.
    pub(super) fn apply_to_window(&self, file: &mut SceneFile) -> Result<()> {
        if self.are_given() {
            self.apply(&mut file.scene)?;
        }
        let Some(choice) = file.scene.network.as_ref().filter(|_| self.choose_a_layer()) else {
            return Ok(());
        };
        let network = Network::outline(choice.model.model()?)?;
        file.view.open_model_at(self.layer(&network)?.unwrap_or(network.first_maps()));
        Ok(())
    }

    pub(super) fn layer(&self, network: &Network) -> Result<Option<usize>> {
        ensure!(self.layer.len() < 2, "--layer: only `run` to a .npz takes several");
        self.layer.first().map(|name| find(network, "--layer", name)).transpose()
    }

    pub(super) fn are_given(&self) -> bool {
        self.choose_a_layer() || self.intake.alone() != Intake::default()
    }

    fn choose_a_layer(&self) -> bool {
        self.net.is_some() || !self.layer.is_empty()
    }

    /// The wanted layers, with their names and the graph that computes them. Selects the first in
    /// the view.
    pub(super) fn results(
        &self,
        file: &mut SceneFile,
        lowered: &SceneGraph,
    ) -> Result<(Vec<usize>, Vec<String>, Results)> {
        let network = &lowered.network;
        let (mut layers, mut names) = (Vec::new(), Vec::new());
        for name in &self.layer {
            if !names.contains(name) {
                layers.push(find(network, "--layer", name)?);
                names.push(name.clone());
            }
        }
        if layers.is_empty() {
            let output = network.output()?;
            layers.push(output);
            names.push(network.layers[output].name.clone());
        }
        let results = network.results(&layers).map_err(|stop| match &file.scene.network {
            Some(choice) => {
                anyhow::anyhow!("{}: {stop}{}", choice.model, size_hint(choice, network))
            }
            None => stop.into(),
        })?;
        // A saved scene is drawn as it was saved.
        if self.choose_a_layer() {
            file.view.layer = lowered.id(layers[0]);
        }
        Ok((layers, names, results))
    }
}

/// A trained layer, or a hand-built one as `layer 2`.
pub(super) fn find(network: &Network, flag: &str, name: &str) -> Result<usize> {
    let own = (network.trained..network.layers.len()).find(|&it| network.layers[it].name == name);
    ensure!(own.is_some() || network.model.is_some(), "{flag}: there is no {name}");
    if let Some(caveat) = network.caveat(name) {
        eprintln!("{flag}: {caveat}");
    }
    own.map_or_else(|| network.find(name).context(flag.to_owned()), Ok)
}

/// What to add where a model stops on a size that it does not accept.
fn size_hint(choice: &NetworkChoice, network: &Network) -> String {
    let Shape { h, w, .. } = network.plain.shape(NodeId::INPUT);
    let is_free = |model: &Arc<Model>| matches!(model.picture_dims(), Some([.., None, None]));
    let model = choice.model.model().ok().filter(is_free);
    match model.map(|model| choice.intake.accepted_sizes(&model)) {
        Some(Accepted::MultiplesOf(n)) if !h.is_multiple_of(n) || !w.is_multiple_of(n) => {
            format!(". It takes sides that are multiples of {n}, and the input is {h}×{w}")
        }
        Some(Accepted::Only([height, width])) if [height, width] != [h, w] => {
            format!(". It runs at {height}×{width}, and the input is {h}×{w}")
        }
        _ => String::new(),
    }
}
