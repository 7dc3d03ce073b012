//! Whether a layer's custom weights and biases have the layer's shape.

use super::{Kind, Layer, LayerError, Scene, Weights};
use crate::base::wording::counted;
use crate::math::tensor::Shape;

/// One way in which they do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("the filters are {}×{}, and the size is {}×{}", given[0], given[1], needed[0], needed[1])]
    Size { given: [usize; 2], needed: [usize; 2] },
    #[error("the weights are for {}, and the layer has {needed}", counted(*given, "map"))]
    Maps { given: usize, needed: usize },
    #[error("the filters are for {}, and each reads {needed}", counted(*given, "input channel"))]
    Channels { given: usize, needed: usize },
    #[error("there are {given} biases for {}", counted(*needed, "map"))]
    Biases { given: usize, needed: usize },
}

impl Misfit {
    /// What a layer that adapts does about it.
    pub fn adaptation(self) -> String {
        match self {
            Self::Size { given: [height, width], needed } => {
                let is_cropped = height > needed[0] || width > needed[1];
                let is_padded = height < needed[0] || width < needed[1];
                let done = match (is_cropped, is_padded) {
                    (true, true) => "cropped and zero-padded",
                    (true, false) => "cropped",
                    (false, _) => "zero-padded",
                };
                format!("{height}×{width} filters are {done} to {}×{}", needed[0], needed[1])
            }
            Self::Maps { given, needed } if given > needed => {
                format!("only the first {needed} of {given} filters are used")
            }
            Self::Maps { given, needed } => {
                format!("the weights of {} are repeated for {needed}", counted(given, "map"))
            }
            Self::Channels { given, needed } => {
                format!("filters for {} are adapted to {needed}", counted(given, "input channel"))
            }
            Self::Biases { given, needed } if given > needed => {
                format!("only the first {needed} of {given} biases are used")
            }
            Self::Biases { given, needed } => {
                format!("{given} biases are padded with zeros to {needed}")
            }
        }
    }
}

impl Layer {
    /// For an input of `channels`. A layer that is bypassed, or has no valid shape, has none.
    pub fn misfits(&self, channels: usize) -> Vec<Misfit> {
        let has_weights = self.kind.has_weights() && !self.bypassed;
        let Some(needed) = self.weights_shape(channels).ok().filter(|_| has_weights) else {
            return Vec::new();
        };
        let mut misfits = Vec::new();
        if let Weights::Custom(custom) = &self.weights {
            let given = custom.shape();
            if [given.h, given.w] != self.size {
                misfits.push(Misfit::Size { given: [given.h, given.w], needed: self.size });
            }
            let is_one_for_all = self.kind == Kind::Depthwise && given.n == 1;
            if given.n != needed.n && !is_one_for_all {
                misfits.push(Misfit::Maps { given: given.n, needed: needed.n });
            }
            if given.c != needed.c {
                misfits.push(Misfit::Channels { given: given.c, needed: needed.c });
            }
        }
        if ![0, 1, needed.n].contains(&self.bias.len()) {
            misfits.push(Misfit::Biases { given: self.bias.len(), needed: needed.n });
        }
        misfits
    }

    pub(super) fn check_fit(&self, channels: usize) -> Result<(), LayerError> {
        match self.misfits(channels).first() {
            Some(&misfit) if !self.adapt => Err(LayerError::Misfit(misfit)),
            _ => Ok(()),
        }
    }
}

impl Scene {
    /// Each misfit on a source of this shape, with the number of its layer.
    pub fn misfits(&self, source: Shape) -> Vec<(usize, Misfit)> {
        let layers = self.layers.iter().zip(self.inputs(source)).enumerate();
        layers
            .flat_map(|(number, (layer, input))| {
                layer.misfits(input.c).into_iter().map(move |misfit| (number, misfit))
            })
            .collect()
    }

    /// Whether no layer is refused for a misfit.
    pub fn fits(&self, source: Shape) -> bool {
        self.misfits(source).iter().all(|&(number, _)| self.layers[number].adapt)
    }

    /// Lets exactly those layers adapt that need to.
    pub fn adapt_to(&mut self, source: Shape) {
        let inputs = self.inputs(source);
        for (layer, input) in self.layers.iter_mut().zip(inputs) {
            layer.adapt = !layer.misfits(input.c).is_empty();
        }
    }
}
