//! The operations that a layer can be.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::conv::{Conv, Geometry};
use crate::tensor::Shape;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Conv(Conv),
    /// im2col: the taps of every channel, as (N, C·KH·KW, OH, OW).
    Patches(Geometry),
    Pool(Pool, Geometry),
}

/// As in PyTorch, zero padding never wins a maximum and does count in an average.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pool {
    Max,
    Average,
}

impl Op {
    pub fn geometry(&self) -> &Geometry {
        match self {
            Self::Conv(conv) => conv.geometry(),
            Self::Patches(geometry) | Self::Pool(_, geometry) => geometry,
        }
    }

    pub fn conv(&self) -> Option<&Conv> {
        match self {
            Self::Conv(conv) => Some(conv),
            _ => None,
        }
    }

    pub fn input(&self) -> Shape {
        self.geometry().input()
    }

    pub fn output(&self) -> Shape {
        match self {
            Self::Conv(conv) => conv.output(),
            Self::Patches(geometry) => geometry.patches(),
            Self::Pool(_, geometry) => geometry.output(geometry.input().c),
        }
    }

    /// The input channels that output channel `c` reads.
    pub fn channels_of(&self, c: usize) -> Range<usize> {
        match self {
            Self::Conv(conv) => conv.channels_of(c),
            Self::Patches(geometry) => c / geometry.tap_count()..c / geometry.tap_count() + 1,
            Self::Pool(..) => c..c + 1,
        }
    }

    /// Multiply-adds, comparisons or copies.
    pub fn operations(&self) -> usize {
        match self {
            Self::Conv(conv) => conv.macs(),
            Self::Patches(geometry) | Self::Pool(_, geometry) => geometry.patches().count(),
        }
    }

    pub fn parameters(&self) -> usize {
        self.conv().map_or(0, |conv| conv.weights().shape().count() + conv.output().c)
    }

    /// Some output rows of some images as an operation of their own: see [`Geometry::band`].
    pub fn band(&self, images: usize, rows: Range<usize>) -> (Self, Range<isize>) {
        let (geometry, input_rows) = self.geometry().band(images, rows);
        let op = match self {
            Self::Conv(conv) => Self::Conv(conv.with_geometry(geometry)),
            Self::Patches(_) => Self::Patches(geometry),
            Self::Pool(pool, _) => Self::Pool(*pool, geometry),
        };
        (op, input_rows)
    }
}
