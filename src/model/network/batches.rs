//! Runs a model on another number of images than it was exported with.

use std::sync::Arc;

use super::{Network, NetworkError, Settings, intake};
use crate::compute::graph::NodeId;
use crate::math::op::GlueKind;
use crate::math::tensor::{Array, Shape};
use crate::model::import::{Attribute, Model};

/// No model is exported with more.
const LARGEST_BATCH: usize = 1 << 12;

impl Network {
    /// A model with a fixed batch takes any other, if its graph keeps the images apart. If it does
    /// not, one image is repeated to fill the batch.
    pub fn new(model: Arc<Model>, settings: Settings) -> Result<Self, NetworkError> {
        let Settings { input, .. } = settings;
        let declared = model.picture_dims().and_then(|dims| dims[0]);
        let Some(declared) = declared.filter(|&n| n != input.n && n <= LARGEST_BATCH) else {
            return Self::lowered(model, &settings, 1);
        };
        let misfit = |_| intake::misfit(&model, input);
        let exported = Settings { input: Shape { n: declared, ..input }, ..settings };
        let exported = Self::lowered(model.clone(), &exported, 1).map_err(misfit)?;
        let resized = Self::lowered(with_batch(&model, declared, input.n).into(), &settings, 1);
        match resized.ok().filter(|resized| resized.is_another_batch_of(&exported)) {
            Some(resized) => Ok(Self { model: Some(model), ..resized }),
            None if input.n == 1 => Self::lowered(model, &settings, declared),
            None => Err(intake::misfit(&model, input)),
        }
    }

    /// Whether each image gets here what it gets in `other`: every layer differs only in the length
    /// of its first axis, in step with the number of images, and no sum runs over them.
    pub fn is_another_batch_of(&self, other: &Self) -> bool {
        let [images, other_images] = [self, other].map(|it| it.plain.shape(NodeId::INPUT).n);
        let mut layers = self.layers.iter().zip(&other.layers);
        let are_in_step = layers.all(|(own, other)| match (&own.tensor, &other.tensor) {
            (Ok(own), Ok(other)) => match (own.ty.dims(), other.ty.dims()) {
                ([first, rest @ ..], [other_first, other_rest @ ..]) => {
                    first * other_images == other_first * images && rest == other_rest
                }
                _ => false,
            },
            (_, other) => other.is_err(),
        });
        let sums_over_images = self.plain.nodes().chain(other.plain.nodes()).any(|(_, node)| {
            matches!(node.op.glue(), Some(GlueKind::Reduce(_)))
                && node.op.input().n != node.op.output().n
        });
        self.layers.len() == other.layers.len() && are_in_step && !sums_over_images
    }
}

/// Exporters write a fixed batch into the shapes that they reshape to, as in `view(8, 512)`.
fn with_batch(model: &Model, declared: usize, images: usize) -> Model {
    let mut resized = model.clone();
    resized.input_dims.iter_mut().for_each(|dims| dims[0] = Some(images));
    for step in resized.steps.iter_mut().filter(|step| step.operator == "Reshape") {
        let Some(name) = step.inputs.get_mut(1) else { continue };
        let Some(shape) = constant(model, name).filter(|shape| shape.dims.len() == 1) else {
            continue;
        };
        let mut lengths: Vec<_> = shape.values().map(|length| length as i64).collect();
        if lengths.len() > 1 && lengths[0] == declared as i64 {
            lengths[0] = images as i64;
            *name = format!("{name} for {images} images");
            resized.constants.insert(name.clone(), Array::integers(shape.dims.clone(), lengths));
        }
    }
    resized
}

fn constant<'a>(model: &'a Model, name: &String) -> Option<&'a Array> {
    let of_a_step = || {
        let mut constants = model.steps.iter().filter(|step| step.operator == "Constant");
        match constants.find(|step| step.outputs.contains(name))?.attributes.values().next()? {
            Attribute::Numbers(array) => Some(array),
            _ => None,
        }
    };
    model.constants.get(name).or_else(of_a_step)
}
