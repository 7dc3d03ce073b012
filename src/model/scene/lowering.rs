//! From a scene to its graph. A model, hand-built layers, or both, all end as a [`SceneGraph`].

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{LayerError, Scene, StackError};
use crate::compute::graph::{Graph, NodeId};
use crate::math::tensor::Shape;
use crate::model::import::Model;
use crate::model::network::{Card, FusionMap, Network, NetworkError};

/// A layer of a scene. It stays the same when layers of the other sort come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LayerId {
    /// Among the network's layers, of which the first is its input.
    Trained(usize),
    /// Among the scene's own.
    #[serde(untagged)]
    HandBuilt(usize),
}

/// A scene for one shape of its source, as far as it can be built.
pub struct SceneGraph {
    pub network: Network,
    /// Why the next hand-built layer is not in the network.
    pub problem: Option<StackError>,
    fused: OnceLock<Fused>,
}

struct Fused {
    graph: Graph,
    fusion: FusionMap,
    cards: Vec<Card>,
    /// By the last layer of each card.
    drawn: HashMap<usize, NodeId>,
}

impl LayerId {
    pub fn hand_built(self) -> Option<usize> {
        match self {
            Self::HandBuilt(number) => Some(number),
            Self::Trained(_) => None,
        }
    }
}

impl Scene {
    /// Blocks while the model is read. Never downloads it.
    pub fn lower(&self, source: Shape) -> Result<SceneGraph, NetworkError> {
        self.lower_with(source, |model| model)
    }

    /// The same, even if the model's input has another fixed size. Layers that depend on that size
    /// then stop, but those before them can be computed.
    pub fn lower_at_any_size(&self, source: Shape) -> Result<SceneGraph, NetworkError> {
        self.lower_with(source, |model| Arc::new(model.with_free_size()))
    }

    fn lower_with(
        &self,
        source: Shape,
        change: fn(Arc<Model>) -> Arc<Model>,
    ) -> Result<SceneGraph, NetworkError> {
        let mut network = match &self.network {
            Some(choice) => choice.build(change(choice.model.model()?), source, self)?,
            None => Network::empty(source, self.precision),
        };
        let problem = self.add_layers(&mut network).err();
        Ok(SceneGraph { network, problem, fused: OnceLock::new() })
    }

    /// The layer of `network` that the first hand-built one reads.
    pub fn followed_layer(&self, network: &Network) -> Result<usize, NetworkError> {
        match self.network.as_ref().and_then(|choice| choice.layers_follow.as_ref()) {
            Some(name) => network.find(name),
            None => network.trained_output(),
        }
    }

    fn add_layers(&self, network: &mut Network) -> Result<(), StackError> {
        if self.layers.is_empty() {
            return Ok(());
        }
        let no_input = |cause| StackError { layer: 0, cause: LayerError::NoInput(cause) };
        let mut input = self.followed_layer(network).map_err(no_input)?;
        let mut shape = network.shape(input).map_err(|stop| no_input(stop.into()))?;
        let counted = self.check_weights(shape);
        let affordable = counted.as_ref().err().map_or(self.layers.len(), |error| error.layer);
        for (number, layer) in self.layers[..affordable].iter().enumerate() {
            let mut node = None;
            if !layer.bypassed {
                let op = layer.check_fit(shape.c).and_then(|()| layer.op(shape));
                let op = op.map_err(|cause| StackError { layer: number, cause })?;
                shape = op.output();
                node = Some((op, layer.kernel.clone()));
            }
            input = network.push(input, &format!("layer {}", number + 1), node);
        }
        counted
    }
}

impl SceneGraph {
    /// Refuses a scene of which a hand-built layer cannot be built.
    pub fn complete(self) -> Result<Self, StackError> {
        self.problem.clone().map_or(Ok(self), Err)
    }

    /// With only what `id` needs in its fused graph, and so with no cards.
    pub fn only(self, id: LayerId) -> Self {
        let tensor = self.network.tensor(self.nearest_computed(id)).expect("it is computed");
        let mut graph = self.network.plain.up_to(NodeId::INPUT);
        let fusion = self.network.fuse(&[tensor.node], &mut graph);
        let (cards, drawn) = Default::default();
        Self { fused: Fused { graph, fusion, cards, drawn }.into(), ..self }
    }

    /// Its number among the network's layers. `None` if it is not there.
    pub fn position(&self, id: LayerId) -> Option<usize> {
        let Network { layers, trained, .. } = &self.network;
        match id {
            LayerId::Trained(number) => (number < *trained).then_some(number),
            LayerId::HandBuilt(number) => {
                Some(trained.saturating_add(number)).filter(|&at| at < layers.len())
            }
        }
    }

    pub fn id(&self, position: usize) -> LayerId {
        let hand_built = position.checked_sub(self.network.trained);
        hand_built.map_or(LayerId::Trained(position), LayerId::HandBuilt)
    }

    /// Whether it is a trained layer that cannot be computed.
    pub fn is_stopped(&self, id: LayerId) -> bool {
        self.position(id).is_some_and(|layer| self.network.tensor(layer).is_err())
    }

    /// The position of `id` or, if that is not computed, of the last layer before it that is.
    pub fn nearest_computed(&self, id: LayerId) -> usize {
        let last = match id {
            LayerId::Trained(_) => self.network.trained - 1,
            LayerId::HandBuilt(_) => self.network.layers.len() - 1,
        };
        let wanted = self.position(id).unwrap_or(last);
        (0..=wanted).rfind(|&layer| self.network.tensor(layer).is_ok()).unwrap_or(0)
    }

    /// All that can be computed, fused.
    pub fn graph(&self) -> &Graph {
        &self.fused().graph
    }

    pub fn fusion(&self) -> &FusionMap {
        &self.fused().fusion
    }

    pub fn cards(&self) -> &[Card] {
        &self.fused().cards
    }

    /// `None` for a hand-built layer.
    pub fn card_of(&self, layer: usize) -> Option<&Card> {
        self.cards().iter().find(|card| card.layers.contains(&layer))
    }

    /// Where the fused graph has `layer`'s values. `None` if it is fused into a later one, or stopped.
    pub fn home(&self, layer: usize) -> Option<NodeId> {
        self.fusion().get(self.network.tensor(layer).ok()?.node)
    }

    /// The same for the last layer of a card, but with tokens on their grid.
    pub fn drawn(&self, layer: usize) -> Option<NodeId> {
        self.fused().drawn.get(&layer).copied().or_else(|| self.home(layer))
    }

    /// The nodes that run between the layers before `layer` and `layer` itself.
    pub fn nodes_of(&self, layer: usize) -> impl Iterator<Item = NodeId> {
        let after = (0..layer).filter_map(|layer| self.home(layer)).max().unwrap_or(NodeId::INPUT);
        (after.0 + 1..=self.home(layer).map_or(0, |home| home.0)).map(NodeId)
    }

    /// The layer on the same card that convolves or pools.
    pub fn window_beside(&self, layer: usize) -> Option<usize> {
        let mut layers = self.card_of(layer)?.layers.iter().copied();
        layers.find(|&layer| self.network.window(layer).is_some())
    }

    /// The layer on the same card that has, or would take, its activation.
    pub fn activation_beside(&self, layer: usize) -> Option<usize> {
        let card = self.card_of(layer)?;
        let mut layers = card.layers.iter().copied();
        let own = layers.rfind(|&layer| self.network.layers[layer].activation.is_some());
        own.or(self.window_beside(layer).filter(|&at| self.convolves(at)).map(|_| card.last()))
    }

    /// The convolution of the same card, or else the nearest before it, or after.
    pub fn nearest_convolution(&self, layer: usize) -> Option<usize> {
        let last = self.card_of(layer).map_or(layer, Card::last);
        (0..=last).rev().chain(last..self.network.layers.len()).find(|&at| self.convolves(at))
    }

    pub(super) fn convolves(&self, layer: usize) -> bool {
        self.network.window(layer).is_some_and(|node| node.op.conv().is_some())
    }

    fn fused(&self) -> &Fused {
        self.fused.get_or_init(|| {
            let (mut graph, fusion) = self.network.whole();
            let (cards, mut laid_out) = (self.network.cards(&fusion), HashMap::new());
            let drawn = cards.iter().map(Card::last).filter_map(|layer| {
                let home = fusion.get(self.network.tensor(layer).ok()?.node)?;
                let lay_out = || self.network.onto_grid(layer, &mut graph, home);
                Some((layer, *laid_out.entry(home).or_insert_with(lay_out)))
            });
            Fused { drawn: drawn.collect(), cards, graph, fusion }
        })
    }
}
