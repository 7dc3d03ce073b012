//! A scene's network as a graph, with the layer in sight brought out of its fusion.

use std::sync::Arc;

use super::{Request, Showing};
use crate::conv::Activation;
use crate::engine::Snapshot;
use crate::gpu::{Gpu, GpuError};
use crate::graph::{Graph, NodeId};
use crate::network::{Card, Class, Homes, Network, NetworkError, Unfolded};
use crate::op::Op;
use crate::scene::NetworkChoice;
use crate::tensor::Index;

const TOP_CLASSES: usize = 5;

/// A network and its fused graph, for one scene and input shape.
pub struct Wiring {
    pub network: Network,
    pub cards: Vec<Card>,
    graph: Graph,
    homes: Homes,
}

#[derive(Clone)]
pub struct NetworkShowing {
    pub wiring: Arc<Wiring>,
    /// The layer in sight: the selected one or, if that cannot be computed, the last before it that can.
    pub layer: usize,
    pub classes: Vec<Class>,
    /// The fused graph, then what the layer in sight and its rival need.
    pub(super) graph: Arc<Graph>,
    pub(super) selected: NodeId,
    /// The same layer without the user's edits.
    pub(super) rival: Option<NodeId>,
}

/// Why a map tells nothing about its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Silenced,
    /// Zero everywhere.
    Dead,
    /// Its mean is within a tenth of its activation's ceiling.
    Saturated,
}

impl Showing {
    pub fn condition(&self, map: usize) -> Option<Condition> {
        let (shown, choice) = self.network.as_ref().zip(self.request.scene.network.as_ref())?;
        let (summary, name) =
            (self.maps.summaries[map], &shown.wiring.network.layers[shown.layer].name);
        let ceiling = match self.node()?.op.activation() {
            Activation::Relu6 => 0.9 * 6.0,
            Activation::Sigmoid => 0.9,
            Activation::Clip { low, high } => 0.1 * low.max(0.0) + 0.9 * high,
            _ => f32::INFINITY,
        };
        match () {
            () if choice.edits.get(name).is_some_and(|edit| edit.silenced.contains(&map)) => {
                Some(Condition::Silenced)
            }
            () if (summary.low, summary.high, summary.odd) == (0.0, 0.0, 0) => {
                Some(Condition::Dead)
            }
            () => (summary.mean >= ceiling).then_some(Condition::Saturated),
        }
    }
}

impl Wiring {
    fn new(network: Network) -> Self {
        let (graph, homes) = network.whole();
        Self { cards: network.cards(&homes), network, graph, homes }
    }

    pub fn card_of(&self, layer: usize) -> &Card {
        self.cards.iter().find(|card| card.layers.contains(&layer)).expect("every layer has a card")
    }

    /// The last node of the fused graph.
    pub fn last(&self) -> NodeId {
        self.graph.last()
    }

    /// Where every snapshot has `layer`'s values. `None` if it is fused into a later one, or stopped.
    pub fn home(&self, layer: usize) -> Option<NodeId> {
        self.homes.get(self.network.tensor(layer).ok()?.node)
    }

    /// The nodes that run between the layers before `layer` and `layer` itself.
    pub fn nodes_of(&self, layer: usize) -> impl Iterator<Item = NodeId> {
        let after = (0..layer).filter_map(|layer| self.home(layer)).max().unwrap_or(NodeId::INPUT);
        (after.0 + 1..=self.home(layer).map_or(0, |home| home.0)).map(NodeId)
    }
}

impl NetworkShowing {
    /// The layer, on the same card as the one in sight, that convolves or pools, and its plain operation.
    pub fn window(&self) -> Option<(usize, &Op)> {
        let network = &self.wiring.network;
        let mut layers = self.wiring.card_of(self.layer).layers.iter();
        layers.find_map(|&layer| {
            Some((layer, &network.plain.node(network.layers[layer].window?)?.op))
        })
    }

    /// The model's own weights, if the layer in sight runs with a batch norm folded into them.
    pub(super) fn unfolded(&self) -> Option<Unfolded> {
        let Wiring { network, homes, .. } = &*self.wiring;
        homes.unfolded(network, network.tensor(self.layer).ok()?.node)
    }

    /// `earlier` is of the same scene and input shape.
    pub(super) fn stage(
        request: &Request,
        choice: &NetworkChoice,
        earlier: Option<&Self>,
    ) -> Result<Self, NetworkError> {
        let build = |choice| request.scene.build_network(choice, request.frame.shape());
        let wiring = match earlier {
            Some(earlier) => earlier.wiring.clone(),
            None => Arc::new(Wiring::new(build(choice)?)),
        };
        let network = &wiring.network;
        let wanted = request.focus.layer.min(network.layers.len() - 1);
        let layer = (0..=wanted).rfind(|&layer| network.tensor(layer).is_ok()).unwrap_or(0);
        let has_rival = request.focus.rival.is_some();
        if let Some(same) = earlier.filter(|e| (e.layer, e.rival.is_some()) == (layer, has_rival)) {
            return Ok(same.clone());
        }

        let mut graph = wiring.graph.clone();
        let selected =
            wiring.homes.clone().reveal(&network.plain, network.tensor(layer)?.node, &mut graph);
        let mut rival = has_rival.then_some(selected);
        let unedited = NetworkChoice { edits: Default::default(), ..choice.clone() };
        if has_rival && unedited != *choice {
            let trained = build(&unedited)?;
            let node = trained.tensor(layer)?.node;
            rival = Homes::fuse(&trained.plain, &[node], &mut graph).get(node);
        }
        Ok(Self { layer, classes: Vec::new(), graph: Arc::new(graph), selected, rival, wiring })
    }

    pub(super) fn read_classes(
        &mut self,
        gpu: &Gpu,
        snapshot: &Snapshot,
        image: usize,
    ) -> Result<(), GpuError> {
        let network = &self.wiring.network;
        if let Some(scores) = network.scores().and_then(|layer| self.wiring.home(layer)) {
            let (scores, shape) = (snapshot.value(scores), snapshot.graph.shape(scores));
            let indices: Vec<_> =
                (0..shape.c).map(|c| Index::new(image.min(shape.n - 1), c, 0, 0)).collect();
            self.classes = network.top_classes(&scores.pick(gpu, &indices)?, TOP_CLASSES);
        }
        Ok(())
    }
}
