//! Opening a model, and the work on a network that takes a thread.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};

use super::Session;
use super::tasks::Effect;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode};
use crate::debug::compare::{self, Comparison};
use crate::learn;
use crate::math::tensor::Frame;
use crate::model::evaluation::ViewData;
use crate::model::import::{Hub, ModelSource};
use crate::model::network::Network;
use crate::model::scene::{Layer, NetworkChoice, Other, Scene, View, Workspace};
use crate::source::{Axes, Source};

const TAKEN_OUT: &str = "The bare convolution and its input are now the scene, with no batch norm, \
    activation or silencing. Undo leads back to the network.";

/// Another engine's dumps, compared with one scene on one frame.
pub(super) struct Dumps {
    scene: Arc<Scene>,
    frame: Frame,
    pub comparison: Arc<Comparison>,
}

impl Session {
    /// Makes it the scene's network, on the same source. Another checkpoint of the same network
    /// is fed and looked at as the last was. Only this ever downloads.
    pub(super) fn open_model(&mut self, source: ModelSource) {
        self.read_model(source, |session, mut choice, outline| {
            let names = |network: &Network| {
                Vec::from_iter(network.trained_layers().iter().map(|layer| layer.title.clone()))
            };
            let graph =
                session.shapes().graph.filter(|_| session.view.layer.hand_built().is_none());
            let is_checkpoint = graph.is_some_and(|it| names(&it.network) == names(outline));
            if let Some(last) = session.scene.network.as_ref().filter(|_| is_checkpoint) {
                choice.intake = last.intake.clone();
            }
            session.replace_layers(|scene| scene.set_network(choice));
            if is_checkpoint {
                session.view.rival.clear();
            } else {
                session.view = session.view.for_other_layers();
                session.view.open_model_at(outline.first_maps());
            }
            session.suit_array_to_network();
        });
    }

    /// For a scene whose model is missing. Its edits stay.
    pub(super) fn restore_model(&mut self, source: ModelSource) {
        self.read_model(source, |session, found, _| {
            if let Some(choice) = &mut session.scene.network {
                choice.model = found.model;
            }
        });
    }

    pub(super) fn close_model(&mut self) {
        self.replace_layers(Scene::remove_network);
        self.view = self.view.for_other_layers();
    }

    /// Choosing the same file again reads it again.
    pub(super) fn compare_with(&mut self, other: Other) {
        self.view.other = Some(other);
        self.read_files_again();
    }

    fn read_model(&mut self, source: ModelSource, then: fn(&mut Self, NetworkChoice, &Network)) {
        let hub = Hub::for_user();
        let downloads = matches!(&source, ModelSource::Hub(name) if hub.cached(name).is_none());
        let label =
            format!("{} {}", if downloads { "Downloading" } else { "Reading" }, source.title());
        if self.tasks.wanted().any(|task| task.label == label) {
            return;
        }
        let read = move |progress: &Progress| {
            if let ModelSource::Hub(repository) = &source {
                hub.fetch(repository, progress).map_err(|error| anyhow!("{source}: {error}"))?;
            }
            let model = source.read()?;
            let choice = NetworkChoice::new(source.clone());
            let outline = Network::outline(model).with_context(|| source.to_string())?;
            progress.check()?;
            Ok((choice, outline))
        };
        self.notice = None;
        self.tasks.spawn(&label, Effect::Replace, read, move |session, (choice, outline)| {
            session.watches.clear();
            session.read_files_again();
            if session.scene.network.as_ref().is_some_and(|own| own.model == choice.model) {
                session.input.reopen();
            }
            then(session, choice, &outline)
        });
    }

    /// Turns the convolution of `layer`, and the values that it reads, into a scene of their own.
    pub(super) fn extract_layer(&mut self, layer: usize, workspace: Workspace, [y, x]: [usize; 2]) {
        let view_data = match self.result() {
            Ok(view_data) => view_data,
            Err(stale) => {
                return self.complain(format_args!("the layer was not taken out: {stale}"));
            }
        };
        let lowered = view_data.graph.clone();
        let frame = view_data.snapshot.frame.clone();
        let gpu = self.gpu.clone();
        let folder = self.stills_folder();
        let shape = view_data.maps.shape();
        let centre = [(y, shape.h), (x, shape.w)].map(|(at, len)| (at as f32 + 0.5) / len as f32);
        let extract = move |progress: &Progress| {
            let network = &lowered.network;
            let node = network.window(layer).context("this is no convolution")?;
            let (plain, layer) = (&network.plain, &network.layers[layer]);
            let own = node.op.conv().and_then(Layer::of_conv);
            let own =
                own.context("a hand-built layer has no output padding, which this one needs")?;
            ensure!(
                own.weights.is_finite() && own.bias.iter().all(|bias| bias.is_finite()),
                "{} has NaN or infinity among its weights or biases, which a hand-built layer cannot hold",
                layer.name
            );
            let mut graph = plain.up_to(crate::compute::graph::NodeId::INPUT);
            network.fuse(&node.inputs[..1], &mut graph);
            let snapshot = Engine::new(gpu.clone(), RunMode::Once)
                .run_with(&Job::new(graph, frame), progress)?;
            let input = snapshot.result().value.clone();
            let input = gpu.scoped(|| input.read(&gpu))?;

            let name: String = layer
                .name
                .chars()
                .filter(|&c| c.is_ascii_alphanumeric() || c == '.')
                .take(40)
                .collect();
            let scene = Scene::of(Source::from_tensor(&input, &folder, &format!("into-{name}"))?);
            Ok(Scene {
                axes: Some(Axes::Nchw),
                precision: plain.precision,
                layers: vec![own],
                ..scene
            })
        };
        self.tasks.spawn(
            "Taking the layer out",
            Effect::Replace,
            extract,
            move |session, scene| {
                let (map, image) = (session.view.map, session.view.image);
                if workspace == Workspace::Learn {
                    learn::teach(&mut session.view.lesson, &scene.layers[0], map, centre);
                }
                session.replace_layers(|old| *old = scene);
                session.view = View { workspace, map, image, ..session.view.for_other_layers() };
                session.tell(TAKEN_OUT);
            },
        );
    }

    /// Compares them with the frame on screen, and goes to the first layer that differs.
    pub(super) fn compare_dumps(&mut self, place: PathBuf) {
        let view_data = match self.result() {
            Ok(view_data) => view_data,
            Err(stale) => return self.complain(format_args!("nothing was compared: {stale}")),
        };
        let lowered = view_data.graph.clone();
        let request = view_data.request.clone();
        if let Some(feed) = self.input.feed() {
            feed.set_playing(false);
        }
        let compare = move |progress: &Progress| {
            let (scene, frame) = (request.scene, request.frame);
            let dumps = compare::Dumps::find(&place, &lowered.network)?;
            let comparison = Comparison::new(&lowered.network, frame.clone(), dumps, progress)?;
            Ok(Dumps { scene, frame, comparison: Arc::new(comparison) })
        };
        self.tasks.spawn("Comparing the dumps", Effect::Edit, compare, |session, dumps| {
            if let Some(first) = dumps.comparison.wrong().next() {
                first.bring_into(&mut session.view);
            }
            session.dumps = Some(dumps);
        });
    }

    /// The last comparison, while it is of what is on screen.
    pub fn comparison(&self, view_data: &ViewData) -> Option<Arc<Comparison>> {
        let Dumps { scene, frame, comparison } = self.dumps.as_ref()?;
        (*scene == view_data.request.scene && frame.is(&view_data.request.frame))
            .then(|| comparison.clone())
    }
}
