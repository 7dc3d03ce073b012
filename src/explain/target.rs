//! What is explained: one number for each image.

use super::ExplainError;
use super::builder::{GraphBuilder, PIXELS};
use crate::compute::graph::{Graph, NodeId};
use crate::math::op::{Elementwise, Function, GlueKind, Op, Reduction, Term};
use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::network::{ClassError, Network};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Its score before any final softmax or sigmoid.
    Class(usize),
    /// The mean of a map, or its value `at` a row and column. `layer` counts among the network's.
    Map { layer: usize, map: usize, at: Option<[usize; 2]>, before_activation: bool },
}

/// A target within its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub map: usize,
    /// `None` for the map's mean.
    pub at: Option<[usize; 2]>,
}

/// The derivative of some spots' values by their layer, from which a gradient starts.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    maps: NodeId,
    /// There is none if all the spots are means.
    pixels: Option<NodeId>,
}

impl Target {
    pub fn layer(self, network: &Network) -> Result<usize, ExplainError> {
        match self {
            Self::Class(_) => Ok(network.class_scores().ok_or(ClassError::NoClasses)?),
            Self::Map { layer, .. } => Ok(layer),
        }
    }

    /// Refuses one that is outside its layer's `shape`.
    pub(super) fn spot(self, shape: Shape) -> Result<Spot, ExplainError> {
        match self {
            Self::Class(number) if number >= shape.c => {
                Err(ClassError::Number { number, count: shape.c }.into())
            }
            Self::Class(map) => Ok(Spot { map, at: None }),
            Self::Map { map, .. } if map >= shape.c => Err(ExplainError::NoMap { map, shape }),
            Self::Map { at: Some(at @ [y, x]), .. } if y >= shape.h || x >= shape.w => {
                Err(ExplainError::NoPixel { at, shape })
            }
            Self::Map { map, at, .. } => Ok(Spot { map, at }),
        }
    }
}

impl Spot {
    /// The node that holds its value, given the node of its `layer`.
    pub(super) fn holder(self, graph: &mut Graph, layer: NodeId) -> NodeId {
        match self.at {
            Some(_) => layer,
            None => GraphBuilder::new(graph, "target").reduce(Reduction::Mean, layer, PIXELS),
        }
    }

    /// Where in that node its value for image `n` is.
    pub(super) fn index(self, n: usize) -> Index {
        let [y, x] = self.at.unwrap_or_default();
        Index::new(n, self.map, y, x)
    }
}

impl Seed {
    /// `spots` has one for all the images of `layer`, or one for each.
    pub fn new(graph: &mut Graph, layer: NodeId, spots: &[Spot]) -> Self {
        let mut nodes = GraphBuilder::new(graph, "seed");
        let maps = nodes.combine(Function::Second, layer, 0.0);
        let pixels = spots.iter().any(|spot| spot.at.is_some()).then(|| nodes.times(maps, 1.0));
        let seed = Self { maps, pixels };
        seed.aim(graph, spots);
        seed
    }

    pub fn node(self) -> NodeId {
        self.pixels.unwrap_or(self.maps)
    }

    /// Changes only its own nodes, so that every other keeps its plan.
    ///
    /// # Panics
    /// If a spot is outside the layer, or is a pixel although the seed was made for means.
    pub fn aim(self, graph: &mut Graph, spots: &[Spot]) {
        let shape = graph.shape(self.maps);
        assert!([1, shape.n].contains(&spots.len()), "one spot, or one for each image");
        let mut maps = Tensor::filled(Shape::new(spots.len(), shape.c, 1, 1), 0.0);
        for (n, spot) in spots.iter().enumerate() {
            let share = if spot.at.is_some() { 1.0 } else { 1.0 / shape.area() as f32 };
            maps[Index::new(n, spot.map, 0, 0)] = share;
        }
        graph.node_mut(self.maps).op = with_constant(Function::Second, shape, maps);
        let Some(pixels) = self.pixels else {
            return assert!(spots.iter().all(|spot| spot.at.is_none()), "a seed for means");
        };
        let mask = Tensor::from_fn(Shape { n: spots.len(), c: 1, ..shape }, |at| {
            f32::from(spots[at.n].at.is_none_or(|pixel| pixel == [at.y, at.x]))
        });
        graph.node_mut(pixels).op = with_constant(Function::Mul, shape, mask);
    }
}

/// A function of an input and a constant, for a node whose constant changes from run to run.
pub(super) fn with_constant(function: Function, input: Shape, constant: Tensor) -> Op {
    let terms = vec![Term::Input(input), Term::Constant(constant.into())];
    GlueKind::Elementwise(Elementwise::new(function, terms)).into()
}
