//! What each map of the layer in sight contributes to the class that is asked about.

use std::sync::Arc;

use anyhow::Result;

use super::answerer::{Inquiry, Resources};
use crate::explain::{Ranking, Subject, Target};
use crate::math::tensor::Frame;
use crate::model::evaluation::ViewData;
use crate::model::scene::{Scene, SceneGraph, Why};

/// On each side.
const RANKED: usize = 4;

#[derive(Clone)]
pub struct EvidenceQuestion {
    /// With none of the layer's maps silenced, so that a map keeps its place while it is tried.
    scene: Arc<Scene>,
    reading: u64,
    frame: Frame,
    image: usize,
    pub class: usize,
    pub layer: usize,
}

pub struct Evidence {
    /// To first order, for each map.
    pub contributions: Vec<f32>,
    of: EvidenceQuestion,
    graph: Arc<SceneGraph>,
}

impl EvidenceQuestion {
    pub(super) fn asked_of(view_data: &ViewData, why: &Why) -> Option<Self> {
        let ViewData { graph, request, layer, maps, .. } = view_data;
        let class = why.class.filter(|_| graph.network.class_scores().is_some())?;
        let name = &graph.network.trained_layers().get(*layer)?.name;
        let scene = request.scene.unsilenced(name);
        let (reading, frame) = (request.reading, request.frame.clone());
        Some(Self { scene: scene.into(), reading, frame, image: maps.image, class, layer: *layer })
    }

    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        (self.class, self.layer, self.image) == (other.class, other.layer, other.image)
            && self.has_layers_of(other)
    }

    fn has_layers_of(&self, other: &Self) -> bool {
        (self.reading, self.frame.shape()) == (other.reading, other.frame.shape())
            && self.scene.has_layers_of(&other.scene)
    }
}

impl PartialEq for EvidenceQuestion {
    fn eq(&self, other: &Self) -> bool {
        self.frame.is(&other.frame) && self.asks_the_same(other)
    }
}

impl Inquiry for EvidenceQuestion {
    type Answer = Evidence;
    type Check = Ranking;

    fn answer(&self, resources: Resources, last: Option<&Evidence>) -> Result<Evidence> {
        let Resources { explainer, view_data, progress } = resources;
        let graph = match last.filter(|last| last.of.has_layers_of(self)) {
            Some(last) => last.graph.clone(),
            None if self.scene.has_layers_of(&view_data.request.scene) => view_data.graph.clone(),
            None => Arc::new(self.scene.lower(self.frame.shape())?),
        };
        let subject = Subject { graph: &graph, ..Subject::of(view_data) };
        let target = Target::Class(self.class);
        let contributions =
            explainer.contributions(subject, target, self.layer, self.image, progress)?;
        Ok(Evidence { contributions, of: self.clone(), graph })
    }

    fn check(&self, resources: Resources, evidence: &Evidence) -> Result<Ranking> {
        let Resources { explainer, view_data, progress } = resources;
        let subject = Subject { graph: &evidence.graph, ..Subject::of(view_data) };
        let target = Target::Class(self.class);
        Ok(explainer.rank_maps(subject, target, self.layer, self.image, RANKED, progress)?)
    }
}
