//! Explains one target of a scene, and writes the result.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Tell;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export;
use crate::explain::{Explainer, Explanation, Question, Subject, Target};
use crate::math::tensor::Frame;
use crate::model::network::Network;
use crate::model::scene::SceneGraph;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ExplanationFormat {
    /// The values, in the layer's own axes.
    Npy,
    /// The heat map over the picture.
    Png,
    /// The same with a title and a colour bar.
    Svg,
}

pub struct ExplainRun {
    pub graph: Arc<SceneGraph>,
    pub frame: Frame,
    pub target: Target,
    pub question: Question,
}

impl ExplainRun {
    /// Gives a line that says what was explained.
    pub fn write(
        &self,
        path: &Path,
        format: ExplanationFormat,
        gpu: Arc<Gpu>,
        progress: &Progress,
        tell: Tell,
    ) -> Result<String> {
        let Self { graph, frame, target, question } = self;
        let subject = Subject { graph, frame, held: None };
        let mut explainer = Explainer::new(Engine::new(gpu, RunMode::Once));
        let explanation = explainer.explain(subject, *target, *question, progress)?;
        let Explanation { method, layer, values, scores, .. } = &explanation;
        let network = &graph.network;
        if values.values().iter().any(|value| !value.is_finite()) {
            tell("some of the result is NaN or infinite".into());
        } else if values.values().iter().all(|&value| value == 0.0) {
            tell("the result is zero everywhere: by this method nothing drives the target".into());
        }
        let title = format!("{}: {}", describe(*target, network)?, scores[0]);
        let subtitle = format!("{} at {}", method.title(), network.layers[*layer].title);

        if format == ExplanationFormat::Npy {
            let ty = &network.tensor(*layer)?.ty;
            if method.one_map() {
                export::tensor(path, values)?;
            } else {
                let in_order = (0..values.shape().count()).map(|place| values[ty.index(place)]);
                export::npy(path, ty.dims(), &in_order.collect::<Vec<_>>())?;
            }
        } else {
            if frame.shape().n > 1 {
                tell(format!("the picture shows image 0 of {}", frame.shape().n));
            }
            let heat = explanation.heat(0);
            let overlay = export::heat_overlay(frame, 0, &heat);
            match format {
                ExplanationFormat::Png => export::png(path, &overlay)?,
                _ => export::text(path, &export::heat_svg(&overlay, &heat, &title, &subtitle))?,
            }
        }
        Ok(format!("{title}. {subtitle}"))
    }
}

fn describe(target: Target, network: &Network) -> Result<String> {
    Ok(match target {
        Target::Class(number) => match &network.class_names()?[number] {
            unnamed if *unnamed == format!("class {number}") => unnamed.clone(),
            name => format!("{name} (class {number})"),
        },
        Target::Map { layer, map, at } => {
            let place = at.map_or("its mean".into(), |[y, x]| format!("row {y}, column {x}"));
            format!("map {map} of {}, {place}", network.layers[layer].title)
        }
    })
}
