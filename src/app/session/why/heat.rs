//! The heat map that a view asks for, ready to draw, and how far it can be trusted.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use egui::ColorImage;
use image::imageops;

use super::answerer::{Inquiry, Resources};
use crate::app::headless::ExplainRun;
use crate::compute::graph::NodeId;
use crate::draw::export::heat_overlay;
use crate::explain::{HeatMap, Method, Question, Subject, Target, Trust};
use crate::math::tensor::{Frame, Index, Rgb8, Shape, Tensor};
use crate::model::evaluation::ViewData;
use crate::model::scene::Why;

/// The longest side of an overlay. Every device has textures this large.
const LARGEST: u32 = 2048;

pub struct Heat {
    pub map: HeatMap,
    /// That it is attributed to.
    pub layer: usize,
    /// The target's value.
    pub score: f32,
    /// The heat over the picture. There is none if it is zero everywhere.
    pub overlay: Option<Arc<ColorImage>>,
    /// The rows and columns of the frame that the overlay covers.
    pub covers: [Range<usize>; 2],
}

impl ExplainRun {
    /// What `why` asks of these very results: the pinned pixel, or else the class.
    pub fn asked_of(view_data: &ViewData, why: &Why) -> Option<Self> {
        let ViewData { graph, request, layer, maps, .. } = view_data;
        let (layer, shape) = (*layer, maps.shape());
        // A layer that reads the picture itself has its whole answer in the worked sum.
        let is_deep = view_data.node().is_some_and(|node| node.inputs[0] != NodeId::INPUT);
        let pin = request.focus.pin.filter(|&[y, x]| y < shape.h && x < shape.w);
        let (target, method, layer) = match pin.filter(|_| is_deep && layer > 0) {
            Some(at) => {
                let map = request.focus.map.min(shape.c - 1);
                let before_activation = request.focus.before_activation;
                (
                    Target::Map { layer, map, at: Some(at), before_activation },
                    why.pixel_method,
                    None,
                )
            }
            None => {
                let class = why.class.filter(|_| graph.network.class_scores().is_some())?;
                (Target::Class(class), why.class_method, why.at_selected_layer.then_some(layer))
            }
        };
        let question = Question { layer, ..method.unwrap_or(Method::usual_for(target)).into() };
        let (graph, frame) = (graph.clone(), request.frame.clone());
        Some(Self { graph, frame, image: maps.image, target, question, ranked: None })
    }

    /// Whether `other` asks the same, if perhaps of another frame or of edited layers.
    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        (self.target, self.question, self.image) == (other.target, other.question, other.image)
    }

    /// All of the frame but where a pixel's heat map is zero and the pixel reads nothing.
    fn covered(&self, heat: &Tensor, view_data: &ViewData) -> [Range<usize>; 2] {
        let (frame, shape) = (self.frame.shape(), heat.shape());
        let (Target::Map { at: Some([y, x]), .. }, true) =
            (self.target, (shape.h, shape.w) == (frame.h, frame.w))
        else {
            return [0..frame.h, 0..frame.w];
        };
        let field = view_data.snapshot.graph.receptive_fields(view_data.selected, y, x);
        let corners = field.into_iter().take(1).flatten().flat_map(|field| {
            let inside = |y: isize, x: isize| {
                [(y, shape.h), (x, shape.w)].map(|(at, len)| (at.max(0) as usize).min(len - 1))
            };
            let (rows, columns) = (field.rows, field.columns);
            [inside(rows.start, columns.start), inside(rows.end - 1, columns.end - 1)]
        });
        let lit = heat.values().iter().enumerate().filter(|(_, value)| **value != 0.0);
        let pixels = lit.map(|(at, _)| [at / shape.w, at % shape.w]).chain(corners);
        pixels.fold([shape.h..0, shape.w..0], |[rows, columns], [y, x]| {
            [rows.start.min(y)..rows.end.max(y + 1), columns.start.min(x)..columns.end.max(x + 1)]
        })
    }

    fn overlay(&self, heat: &HeatMap, covers: &[Range<usize>; 2]) -> ColorImage {
        let shape = self.frame.shape();
        let mut overlay = if *covers == [0..shape.h, 0..shape.w] {
            heat_overlay(&self.frame, self.image, heat)
        } else {
            let part = HeatMap { values: cropped(&heat.values, covers), peak: heat.peak };
            heat_overlay(&cropped_frame(&self.frame, covers), self.image, &part)
        };
        let (width, height) = overlay.dimensions();
        if width.max(height) > LARGEST {
            overlay = imageops::thumbnail(&overlay, width.min(LARGEST), height.min(LARGEST));
        }
        let size = [overlay.width() as usize, overlay.height() as usize];
        ColorImage::from_rgba_premultiplied(size, &overlay)
    }
}

impl PartialEq for ExplainRun {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.graph, &other.graph)
            && self.frame.is(&other.frame)
            && self.asks_the_same(other)
    }
}

impl Inquiry for ExplainRun {
    type Answer = Heat;
    type Check = Trust;

    fn answer(&self, resources: Resources, _: Option<&Heat>) -> Result<Heat> {
        let Resources { explainer, view_data, progress } = resources;
        let explanation =
            explainer.explain(Subject::of(view_data), self.target, self.question, progress)?;
        let (map, scores) = (explanation.heat(self.image), &explanation.scores);
        let is_lit = map.values.values().iter().any(|&value| value != 0.0);
        let covers = self.covered(&map.values, view_data);
        let overlay = is_lit.then(|| Arc::new(self.overlay(&map, &covers)));
        let score = scores[self.image.min(scores.len() - 1)];
        Ok(Heat { map, layer: explanation.layer, score, overlay, covers })
    }

    fn check(
        &self,
        Resources { explainer, view_data, progress }: Resources,
        heat: &Heat,
    ) -> Result<Trust> {
        Ok(explainer.trust(Subject::of(view_data), self.target, &heat.map, self.image, progress)?)
    }
}

fn cropped(tensor: &Tensor, [rows, columns]: &[Range<usize>; 2]) -> Tensor {
    let shape = Shape { h: rows.len(), w: columns.len(), ..tensor.shape() };
    Tensor::from_fn(shape, |at| {
        tensor[Index { y: rows.start + at.y, x: columns.start + at.x, ..at }]
    })
}

fn cropped_frame(frame: &Frame, part @ [rows, columns]: &[Range<usize>; 2]) -> Frame {
    match frame {
        Frame::Values(tensor) => cropped(tensor, part).into(),
        Frame::Rgb8(picture) => {
            let lines = picture.bytes.chunks(3 * picture.width).take(rows.end).skip(rows.start);
            let bytes = lines.flat_map(|line| &line[3 * columns.start..3 * columns.end]);
            Rgb8 { width: columns.len(), height: rows.len(), bytes: bytes.copied().collect() }
                .into()
        }
    }
}
