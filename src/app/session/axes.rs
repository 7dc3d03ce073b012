//! Reads an array under the axes that suit the layer or network that it goes into.

use anyhow::Result;

use super::{Effect, Session};
use crate::base::progress::Progress;
use crate::diagnose::Dump;
use crate::math::tensor::{Array, Shape};
use crate::model::scene::{InputDims, Known, LayerId, Scene, Settled};
use crate::source::Source;

/// Weights that were handed to the window, with what else tells their axes.
pub(super) struct Handed {
    pub weights: Array,
    /// The dimensions of the source, if that is an array.
    pub source_dims: Option<Vec<usize>>,
    pub dump: Option<Dump>,
}

impl From<Array> for Handed {
    fn from(weights: Array) -> Self {
        Self { weights, source_dims: None, dump: None }
    }
}

impl Session {
    pub(super) fn open_array(&mut self, source: Source) {
        let mut scene = Scene { source, axes: None, resize: None, ..self.scene.clone() };
        let settle = move |_: &Progress| Ok((scene.state_axes(), scene));
        self.tasks.spawn("Opening", Effect::Edit, settle, |session, (note, scene)| {
            if let Some(note) = note {
                session.tell(note);
            }
            session.input.try_source(scene.source, scene.axes, &mut session.scene);
        });
    }

    pub(super) fn suit_array_to_network(&mut self) {
        if self.scene.axes.is_some() || !self.scene.source.is_named_as_array() {
            return;
        }
        let mut scene = self.scene.clone();
        let settle = move |_: &Progress| Ok((scene.state_axes(), scene));
        self.tasks.spawn("Opening", Effect::Edit, settle, |session, (note, scene)| {
            if session.scene.source == scene.source && session.scene.axes.is_none() {
                session.scene.axes = scene.axes;
                if let Some(note) = note {
                    session.tell(note);
                }
            }
        });
    }

    /// For a selected layer whose input has the shape `input` so far.
    pub(super) fn settle_axes(&self, handed: &Handed, input: Shape) -> Result<Settled> {
        let reads_the_source =
            self.scene.network.is_none() && self.view.layer == LayerId::HandBuilt(0);
        let layer = self.layer().map(|(layer, _)| layer);
        let (dims, resize) = match handed.source_dims.clone().filter(|_| reads_the_source) {
            Some(dims) => (InputDims::Stored(dims), self.scene.resize),
            None => (InputDims::Fixed(input), None),
        };
        let known = Known {
            axes: self.scene.axes,
            resize,
            weights: Some(&handed.weights.dims),
            layer: layer.as_ref(),
            dump: handed.dump.as_ref(),
            ..Known::of(&dims)
        };
        Ok(known.settle()?)
    }

    /// Once the layer has taken its weights. Gives a sentence for each unusual reading.
    pub(super) fn adopt_axes(&mut self, settled: Settled) -> String {
        self.scene.axes = settled.axes_to_state.or(self.scene.axes);
        let input = settled.input_note.map(|note| format!(" The input was {note}."));
        let weights = settled.weights_note.map(|note| format!(" The weights were {note}."));
        input.into_iter().chain(weights).collect()
    }
}
