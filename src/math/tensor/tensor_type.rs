//! What a tensor of any rank is, and how its axes become the four of a [`Shape`].

use super::{Index, Number, Shape};

/// A tensor's element type, its logical axes, and which of them are channels, rows and columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    /// As the model has it. The engine stores every type in the graph's precision.
    pub number: Number,
    dims: Vec<usize>,
    order: ChannelOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChannelOrder {
    /// (C), (N, C), (N, C, W), or (N, C, H, W) with any further axes merged into C.
    First,
    /// (N, W, C), as tokens are, or (N, H, W, C).
    Last,
}

/// Saturates, so that absurd sizes fail a limit check.
pub fn count_of(dims: &[usize]) -> usize {
    dims.iter().copied().fold(1, usize::saturating_mul)
}

impl TensorType {
    /// Only ranks 3 and 4 can have their channels last.
    pub fn new(number: Number, dims: Vec<usize>, order: ChannelOrder) -> Self {
        let order = if matches!(dims.len(), 3 | 4) { order } else { ChannelOrder::First };
        Self { number, dims, order }
    }

    pub fn with_dims(&self, dims: Vec<usize>) -> Self {
        Self::new(self.number, dims, self.order)
    }

    pub fn with_order(&self, order: ChannelOrder) -> Self {
        Self::new(self.number, self.dims.clone(), order)
    }

    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    pub fn order(&self) -> ChannelOrder {
        self.order
    }

    /// Which of N, C, H and W, counted from 0, a logical axis is part of.
    pub fn map_axis(&self, axis: usize) -> usize {
        match (self.order, self.dims.len()) {
            (ChannelOrder::Last, 3) => [0, 3, 1][axis],
            (ChannelOrder::Last, _) => [0, 2, 3, 1][axis],
            (ChannelOrder::First, 1) => 1,
            (ChannelOrder::First, 2 | 3) => [0, 1, 3][axis],
            (ChannelOrder::First, _) if axis == 0 => 0,
            (ChannelOrder::First, rank) => (axis + 4).saturating_sub(rank).max(1),
        }
    }

    /// The maps that it is stored and drawn as.
    pub fn shape(&self) -> Shape {
        let mut lengths = [1_usize; 4];
        for (axis, &len) in self.dims.iter().enumerate() {
            let merged = &mut lengths[self.map_axis(axis)];
            *merged = merged.saturating_mul(len);
        }
        lengths.into()
    }

    /// Whether a reshape to `other` leaves every value where it is in the maps.
    pub fn is_stored_as(&self, other: &Self) -> bool {
        let shape = self.shape();
        shape == other.shape() && (self.order == other.order || shape.c == 1 || shape.area() == 1)
    }

    /// The position of an element of the maps, in C order of the logical axes.
    pub fn place(&self, at: Index) -> usize {
        let shape = self.shape();
        match self.order {
            ChannelOrder::First => shape.offset(at),
            ChannelOrder::Last => ((at.n * shape.h + at.y) * shape.w + at.x) * shape.c + at.c,
        }
    }

    /// The inverse of [`Self::place`].
    pub fn index(&self, place: usize) -> Index {
        let shape = self.shape();
        match self.order {
            ChannelOrder::First => shape.index(place),
            ChannelOrder::Last => {
                Index { c: place % shape.c, ..Shape { c: 1, ..shape }.index(place / shape.c) }
            }
        }
    }
}

impl From<Shape> for TensorType {
    fn from(shape: Shape) -> Self {
        Self::new(Number::F32, <[usize; 4]>::from(shape).into(), ChannelOrder::First)
    }
}
