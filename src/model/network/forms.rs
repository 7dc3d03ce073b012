//! What a layer's values are, besides maps: classes, a mask, a picture or a signal.

use serde::{Deserialize, Serialize};

use super::{Network, Scoring};
use crate::compute::graph::NodeId;
use crate::math::op::Op;
use crate::math::tensor::{ChannelOrder, Shape};

/// Lines are drawn from a copy of their values on the CPU.
const MOST_LINE_VALUES: usize = 1 << 23;
/// A mask or a picture has at least this share of the input's rows. Coarser outputs are features.
const LEAST_SHARE: f32 = 0.24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Form {
    Classes,
    Mask,
    Picture,
    Line,
    Maps,
}

impl Network {
    /// Those that `layer` can be shown in, the likeliest first. Plain maps are always among them.
    pub fn forms(&self, layer: usize) -> Vec<Form> {
        use Form::{Classes, Line, Maps, Mask, Picture};
        let (Some(model), Some(named), Some(shape)) =
            (&self.model, self.trained_layers().get(layer), self.drawn_shape(layer))
        else {
            return vec![Maps];
        };
        let input = self.plain.shape(NodeId::INPUT);
        let scoring = self.scoring_at(layer);
        let is_output = model.outputs.contains(&named.name);
        if shape.area() == 1 {
            return match scoring {
                _ if self.scores() != Some(layer) => vec![Maps],
                Scoring::Choice { .. } => vec![Maps],
                Scoring::Plain if shape.c > 1 => vec![Maps, Classes],
                _ => vec![Classes, Maps],
            };
        }
        if shape.h == 1 {
            return match shape.c * shape.w <= MOST_LINE_VALUES {
                true if input.h == 1 || (is_output && shape.c <= 16) => vec![Line, Maps],
                true => vec![Maps, Line],
                false => vec![Maps],
            };
        }
        let is_fine = (shape.h + 1) as f32 >= LEAST_SHARE * input.h as f32;
        let has_names = model.class_names.len() == shape.c;
        match (scoring, shape.c) {
            (Scoring::Choice { .. }, 1) if is_output || is_fine => vec![Mask, Maps],
            _ if !is_output => vec![Maps],
            (Scoring::Sigmoid, 1) => vec![Mask, Picture, Maps],
            (Scoring::Softmax | Scoring::LogSoftmax, 2..) if is_fine => vec![Mask, Maps],
            (Scoring::Logits, 1 | 3) if has_names => vec![Mask, Picture, Maps],
            (Scoring::Logits, 1 | 3) if is_fine => vec![Picture, Mask, Maps],
            (_, 1 | 3) if is_fine => vec![Picture, Maps],
            // A backbone's features are sums too, but a backbone never enlarges its maps.
            (Scoring::Logits, _) if has_names || (is_fine && self.enlarges()) => vec![Mask, Maps],
            (_, 2..) => vec![Maps, Mask],
            _ => vec![Maps],
        }
    }

    /// `wanted` if the layer can be shown so, or else its likeliest.
    pub fn form(&self, layer: usize, wanted: Option<Form>) -> Form {
        let forms = self.forms(layer);
        wanted.filter(|form| forms.contains(form)).unwrap_or(forms[0])
    }

    /// The name of the class that a map scores, if the layer is an output of classes.
    pub fn class_of_map(&self, layer: usize, map: usize) -> Option<&str> {
        let count = self.drawn_shape(layer)?.c;
        let name = self.class_name(map, count).filter(|_| count > 1)?;
        [Form::Classes, Form::Mask].contains(&self.form(layer, None)).then_some(name)
    }

    /// Whether it is (N, H, W), as ArgMax or a squeeze leaves maps. It is stored as H rows, and drawn
    /// as one map.
    pub fn is_one_map(&self, layer: usize) -> bool {
        let ty = |layer: usize| Some(&self.tensor(layer).ok()?.ty);
        let Some(own) = ty(layer).filter(|own| own.order() == ChannelOrder::First) else {
            return false;
        };
        let &[n, h @ (2..), w] = own.dims() else { return false };
        let before =
            std::iter::successors(Some(layer), |&it| self.layers[it].inputs.first().copied());
        let maps = before.map_while(ty).find(|other| other.dims() != own.dims());
        maps.is_some_and(|maps| {
            maps.dims().len() == 4 && maps.shape() == Shape { n, h, w, ..maps.shape() }
        })
    }

    fn drawn_shape(&self, layer: usize) -> Option<Shape> {
        self.grid(layer).map(Op::output).or_else(|| self.shape(layer).ok())
    }

    fn enlarges(&self) -> bool {
        let enlarging = ["Resize", "Upsample", "ConvTranspose", "DepthToSpace"];
        self.layers.iter().any(|layer| enlarging.contains(&layer.operator.as_str()))
    }
}
