//! Explains one target of a scene, and writes the result.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::Tell;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export::{self, Canvas, Format, HeatFigure, Origin, Style};
use crate::explain::{
    Explainer, Explanation, Method, Question, Ranking, Subject, Target, Trust, by_evidence,
};
use crate::math::tensor::Frame;
use crate::model::evaluation::ViewData;
use crate::model::network::{ClassError, Network};
use crate::model::scene::{MapOrder, SceneGraph, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ExplanationFormat {
    /// The values, in the layer's own axes.
    Npy,
    /// The heat map over the picture.
    Png,
    /// The same with a title and a colour bar.
    Svg,
    Pdf,
    /// The ranking of a layer's maps, and the trust curve.
    Json,
}

/// On each side, in a file.
const RANKED: usize = 10;

#[derive(Clone)]
pub struct ExplainRun {
    pub graph: Arc<SceneGraph>,
    pub frame: Frame,
    /// The one of a batch that is drawn and measured. An array has them all.
    pub image: usize,
    pub target: Target,
    pub question: Question,
    /// The layer whose maps are ranked, in place of [`Target::usual_layer`].
    pub ranked: Option<usize>,
}

impl ExplainRun {
    /// The target with its `score`, and how its heat map was made.
    pub fn heading(&self, method: Method, layer: usize, score: f32) -> Result<[String; 2]> {
        let network = &self.graph.network;
        let title = format!("{}: {score}", describe(self.target, network));
        Ok([title, format!("{} at {}", method.title(), network.layers[layer].title)])
    }

    /// Gives a line that says what was explained.
    pub fn write(
        &self,
        path: &Path,
        format: ExplanationFormat,
        origin: Origin,
        gpu: Arc<Gpu>,
        progress: &Progress,
        tell: Tell,
    ) -> Result<String> {
        let Self { graph, frame, target, question, .. } = self;
        graph.network.check_bytes(frame)?;
        let subject = self.subject();
        let mut explainer = Explainer::new(Engine::new(gpu.clone(), RunMode::Once));
        let explanation = explainer.explain(subject, *target, *question, progress)?;
        let Explanation { method, layer, values, scores, .. } = &explanation;
        let network = &graph.network;
        if values.values().iter().any(|value| !value.is_finite()) {
            tell("some of the result is NaN or infinite".into());
        } else if values.values().iter().all(|&value| value == 0.0) {
            tell("the result is zero everywhere: by this method nothing drives the target".into());
        }
        let image = self.image.min(scores.len() - 1);
        let [title, subtitle] = self.heading(*method, *layer, scores[image])?;

        if format != ExplanationFormat::Npy && frame.shape().n > 1 {
            tell(format!("this is of image {image} of {}", frame.shape().n));
        }
        let heading = [title.clone(), subtitle.clone()];
        let figure = || {
            HeatFigure::new(explanation.heat(image), frame.clone(), image, heading, Some(origin))
        };
        match format {
            ExplanationFormat::Npy if method.gives_one_map() => export::tensor(path, values)?,
            ExplanationFormat::Npy => {
                let ty = &network.tensor(*layer)?.ty;
                let in_order = (0..values.shape().count()).map(|place| values[ty.index(place)]);
                export::npy(path, ty.dims(), &in_order.collect::<Vec<_>>())?;
            }
            ExplanationFormat::Png => export::png(path, &figure().overlay(true))?,
            ExplanationFormat::Svg | ExplanationFormat::Pdf => {
                let figure = figure();
                let pixels = Format::Pdf.nearest_size(export::Subject::own_size(&figure, true));
                let style = Style { is_smooth: true, ..Style::new(pixels, egui::Theme::Light) };
                Canvas::new(gpu, style.theme).write(path, &style, &[&figure])?;
            }
            ExplanationFormat::Json => {
                let report = self.report(&mut explainer, &explanation, image, progress)?;
                export::text(path, &format!("{report:#}\n"))?;
            }
        }
        Ok(format!("{title}. {subtitle}"))
    }

    fn subject(&self) -> Subject<'_> {
        Subject { graph: &self.graph, frame: &self.frame, held: None }
    }

    /// The ranking of a layer's maps and the trust curve, as `docs/why.md` lists them.
    fn report(
        &self,
        explainer: &mut Explainer,
        explanation: &Explanation,
        image: usize,
        progress: &Progress,
    ) -> Result<serde_json::Value> {
        let Self { target, ref graph, .. } = *self;
        let network = &graph.network;
        let ranked = self.ranked.map_or_else(|| target.usual_layer(network), Ok)?;
        let Ranking { supporting, opposing, .. } =
            explainer.rank_maps(self.subject(), target, ranked, image, RANKED, progress)?;
        let Trust { shares, hottest, random } =
            explainer.trust(self.subject(), target, &explanation.heat(image), image, progress)?;
        let falls = |maps: Vec<(usize, f32)>| -> Vec<_> {
            maps.into_iter().map(|(map, fall)| json!({"map": map, "fall": fall})).collect()
        };
        Ok(json!({
            "target": describe(target, network),
            "score": explanation.scores[image],
            "ranking": {
                "layer": network.layers[ranked].title,
                "for": falls(supporting),
                "against": falls(opposing),
            },
            "trust": {
                "method": explanation.method,
                "layer": network.layers[explanation.layer].title,
                "removed": shares,
                "hottest": hottest,
                "random": random,
            },
        }))
    }
}

/// The class with the highest score for one image of `frame`.
pub fn top_class(network: &Network, frame: &Frame, image: usize, gpu: &Arc<Gpu>) -> Result<usize> {
    let graph = network.graph_of(network.class_scores().ok_or(ClassError::NoClasses)?)?;
    let snapshot = Engine::new(gpu.clone(), RunMode::Once).run(&Job::new(graph, frame.clone()))?;
    let scores = gpu.scoped(|| snapshot.result().value.read(gpu))?;
    let images = scores.values().chunks(network.class_names()?.len());
    let own = images.take(image + 1).next_back().expect("there is an image");
    Ok((0..own.len()).max_by(|&a, &b| own[a].total_cmp(&own[b])).expect("there is a class"))
}

/// Works out the order of the maps, if `view` has them by their evidence for a class.
pub(super) fn order_by_evidence(
    view: &mut View,
    view_data: &ViewData,
    gpu: &Arc<Gpu>,
) -> Result<()> {
    let ViewData { graph, layer, maps, .. } = view_data;
    let is_asked = view.order == MapOrder::Evidence
        && *layer < graph.network.trained
        && graph.network.class_scores().is_some();
    let Some(class) = view.why.class.filter(|_| is_asked) else { return Ok(()) };
    let mut explainer = Explainer::new(Engine::new(gpu.clone(), RunMode::Once));
    let lifted = view_data.request.scene.unsilenced(&graph.network.layers[*layer].name);
    let graph = Arc::new(lifted.lower(view_data.request.frame.shape())?);
    let (subject, target) =
        (Subject { graph: &graph, ..Subject::of(view_data) }, Target::Class(class));
    let contributions =
        explainer.contributions(subject, target, *layer, maps.image, &Progress::default())?;
    view.why.order = by_evidence(&contributions);
    Ok(())
}

fn describe(target: Target, network: &Network) -> String {
    match target {
        Target::Class(number) => match network.class_title(number) {
            unnamed if unnamed == format!("class {number}") => unnamed,
            name => format!("{name} (class {number})"),
        },
        Target::Map { layer, map, at, before_activation } => {
            let stage = if before_activation { " before its activation" } else { "" };
            let place = at.map_or("its mean".into(), |[y, x]| format!("row {y}, column {x}"));
            format!("map {map} of {}{stage}, {place}", network.layers[layer].title)
        }
    }
}
