//! All that is read back with a frame. It is asked for in the submission that computes the frame,
//! so that there is one wait for everything.

use std::sync::Arc;

use super::maps::Subject;
use super::{Distribution, Maps, Request, Side, Staged, ViewData, Working};
use crate::compute::engine::Snapshot;
use crate::compute::gpu::{Batch, Finished, GpuError, Later};
use crate::compute::graph::{Graph, NodeId};
use crate::math::tensor::Index;
use crate::model::network::ClassScore;

const TOP_CLASSES: usize = 5;

pub(super) struct Readings {
    source: Later<Maps>,
    maps: Later<Maps>,
    /// With the graph that makes it.
    rival: Option<(Later<Maps>, Arc<Graph>)>,
    distribution: Later<Distribution>,
    classes: Option<Later<Vec<ClassScore>>>,
    responses: Option<Later<Vec<f32>>>,
    working: Option<Later<Working>>,
}

impl Readings {
    /// What `last` has measured of the same values is not measured again.
    pub(super) fn ask(
        batch: &mut Batch,
        request: &Request,
        snapshot: &Snapshot,
        (staged, wiped): (&Staged, Option<&Side>),
        last: Option<&ViewData>,
    ) -> Result<Self, GpuError> {
        let Staged { ref graph, layer, selected, shown, sums: (sums, channel), .. } = *staged;
        let (focus, shape) = (&request.focus, snapshot.graph.shape(shown));
        let image = focus.image.min(shape.n - 1);
        let subject = |id| Subject { snapshot, id, image };

        // A wipe widens the scales to hold both sides, so those are no start for a still.
        let earlier = last.filter(|last| last.rival.is_none() || last.is_followed_by(request));
        let (maps, extremes) =
            Maps::measure(batch, subject(shown), focus.range, earlier.map(|last| &last.maps))?;
        let rival = wiped.map(|side| {
            let earlier = earlier.and_then(|last| last.rival.as_ref());
            let other = side.subject(image);
            let measured = Maps::measure(batch, other, focus.range, earlier);
            measured.map(|(maps, _)| (maps, other.snapshot.graph.clone()))
        });
        let distribution = Distribution::measure(
            batch,
            (subject(sums), channel),
            (sums == shown).then_some(extremes),
            snapshot.graph.node(selected).map(|node| node.op.activation()).unwrap_or_default(),
            last.map(|last| &last.distribution),
        )?;
        let source_image = image.min(request.frame.shape().n - 1);
        let source = Maps::of_source(batch, snapshot, source_image, last.map(|last| &last.source))?;

        let scores = graph.network.scores().and_then(|layer| graph.home(layer));
        let classes = scores.map(|id| {
            let (graph, image) = (graph.clone(), image.min(snapshot.graph.shape(id).n - 1));
            let scores = Subject { snapshot, id, image }.responses(batch, [0, 0]);
            scores.map(|it| it.map(move |scores| graph.network.top_classes(&scores, TOP_CLASSES)))
        });
        let pin = focus.pin.filter(|&[y, x]| y < shape.h && x < shape.w);
        let responses = pin.map(|pin| subject(shown).responses(batch, pin));
        let explain = |at: Index| Working::ask(batch, subject(shown), graph, layer, selected, at);
        Ok(Self {
            source,
            maps,
            rival: rival.transpose()?,
            distribution,
            classes: classes.transpose()?,
            responses: responses.transpose()?,
            working: request.explained.map(explain).transpose()?,
        })
    }

    /// `last` is the result just before this one, which may be newer than the one given to `ask`.
    pub(super) fn into_view_data(
        self,
        (request, staged): (Request, Staged),
        (snapshot, finished): (Snapshot, &Finished),
        last: Option<&ViewData>,
    ) -> ViewData {
        let mut maps = self.maps.get(finished);
        let source = self.source.get(finished);
        // What a trained layer's weights sum to says nothing of its maps.
        let has_photos = request.scene.network.is_none() || maps.id == NodeId::INPUT;
        if has_photos {
            maps.show_photos(&snapshot.graph, &source);
        }
        let mut rival = self.rival.map(|(rival, graph)| {
            let mut rival = rival.get(finished);
            if has_photos {
                rival.show_photos(&graph, &source);
            }
            rival
        });
        if let Some(last) = last.filter(|last| last.is_followed_by(&request)) {
            maps.glide_from(&last.maps);
            if let (Some(rival), Some(earlier)) = (&mut rival, &last.rival) {
                rival.glide_from(earlier);
            }
        }
        if let Some(rival) = &mut rival {
            maps.share_scales(rival);
        }
        let responses = self.responses.map(|it| it.get(finished)).unwrap_or_default();
        ViewData {
            serial: last.map_or(0, |last| last.serial + 1),
            request,
            snapshot,
            graph: staged.graph,
            layer: staged.layer,
            selected: staged.selected,
            classes: self.classes.map(|it| it.get(finished)).unwrap_or_default(),
            source,
            maps,
            rival,
            difference: None,
            rival_problem: None,
            portrait: None,
            distribution: self.distribution.get(finished),
            pinned: responses.get(staged.map).copied(),
            responses,
            working: self.working.map(|it| it.get(finished)),
        }
    }
}
