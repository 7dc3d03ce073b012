//! The flags that choose a trained model, and running one.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::choices;
use crate::base::progress::Progress;
use crate::compute::graph::Graph;
use crate::model::import::{Hub, ModelSource, Normalize};
use crate::model::network::Network;
use crate::model::scene::{NetworkChoice, Scene, SceneFile, SceneGraph};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Network")]
pub(super) struct NetworkFlags {
    /// A .onnx file, a folder from timm's save_for_hf, or hf:OWNER/NAME[@REVISION], which is
    /// downloaded once
    #[arg(long, value_name = "MODEL")]
    net: Option<OsString>,
    /// An ONNX tensor's name, or a module's path such as layer2.0 [default: the first output]
    #[arg(long, value_name = "NAME")]
    pub layer: Option<String>,
    /// How a picture's values go in [default: as the model says, or imagenet for ONNX]
    #[arg(long, value_parser = choices::<Normalize>())]
    normalize: Option<Normalize>,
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
    let model = source.read()?;
    Ok(NetworkChoice::new(source, &model))
}

/// The layer that `--layer` names.
fn find_layer(network: &Network, name: &str) -> Result<usize> {
    if let Some(caveat) = network.caveat(name) {
        eprintln!("--layer: {caveat}");
    }
    network.find(name).context("--layer")
}

impl NetworkFlags {
    pub(super) fn apply(&self, scene: &mut Scene) -> Result<()> {
        if let Some(argument) = &self.net {
            scene.set_network(open_model(argument)?);
        }
        let is_tensor = scene.source.is_tensor();
        let Some(choice) = &mut scene.network else {
            ensure!(!self.are_given(), "--layer and --normalize need --net");
            return Ok(());
        };
        choice.normalize = self.normalize.or(choice.normalize);
        let model = choice.model.model()?;
        choice.fixed_size = model.fixed_size().filter(|_| !is_tensor);
        if is_tensor {
            self.normalize
                .iter()
                .for_each(|_| eprintln!("a tensor goes in as it is: --normalize is for pictures"));
        } else if choice.normalize.is_none() && choice.normalization(&model).is_some() {
            eprintln!(
                "{}: the picture is normalised as for ImageNet; --normalize chooses",
                choice.model.title()
            );
        }
        Ok(())
    }

    /// Selects `--layer`, or the first that is worth seeing. With no flags, a scene's missing
    /// model is left for the window to deal with.
    pub(super) fn apply_to_window(&self, file: &mut SceneFile) -> Result<()> {
        if self.are_given() {
            self.apply(&mut file.scene)?;
        }
        let Some(choice) =
            file.scene.network.as_ref().filter(|_| self.net.is_some() || self.layer.is_some())
        else {
            return Ok(());
        };
        let network = Network::outline(choice.model.model()?)?;
        file.view.open_model_at(self.layer(&network)?.unwrap_or(network.first_maps()));
        Ok(())
    }

    pub(super) fn layer(&self, network: &Network) -> Result<Option<usize>> {
        self.layer.as_deref().map(|name| find_layer(network, name)).transpose()
    }

    fn are_given(&self) -> bool {
        self.net.is_some() || self.layer.is_some() || self.normalize.is_some()
    }

    /// Selects the wanted layer in the view. Gives the graph that ends in it, and its own axes.
    pub(super) fn graph(
        &self,
        file: &mut SceneFile,
        lowered: &SceneGraph,
    ) -> Result<(Graph, Vec<usize>)> {
        let network = &lowered.network;
        let layer = match self.layer(network)? {
            Some(layer) => layer,
            None => network.output()?,
        };
        let model = || file.scene.network.iter().map(|choice| choice.model.to_string());
        let graph = network.graph_of(layer).with_context(|| model().collect::<String>())?;
        // A saved scene is drawn as it was saved.
        if self.net.is_some() || self.layer.is_some() {
            file.view.layer = lowered.id(layer);
        }
        Ok((graph, network.tensor(layer)?.ty.dims().into()))
    }
}
