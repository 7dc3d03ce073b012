//! Grids of numbers that are not the layer's own. Each has the name that its listing gives it.

use egui::{Color32, Vec2};

use crate::learn::board::{Board, CELL, VisibleRange};
use crate::learn::error::LessonError;
use crate::learn::example::clear_residues;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage};
use crate::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use crate::math::op::Op;
use crate::math::tensor::{Shape, Tensor};
use crate::model::filter::Matrix;

use super::kind::Setup;
use super::parts::total;

pub(super) struct Plane {
    pub name: &'static str,
    pub values: Matrix,
}

impl Plane {
    /// The first map of `tensor`.
    pub(super) fn of(name: &'static str, tensor: &Tensor) -> Self {
        Self { name, values: Matrix::slice_of(tensor, 0, 0) }
    }

    /// The page of at most `most` cells a side that holds `at`, within `room`.
    pub(super) fn board(&self, at: [usize; 2], most: usize, room: Vec2) -> Board {
        let Matrix { height, width, .. } = self.values;
        let [rows, columns] = [(height, at[0]), (width, at[1])]
            .map(|(len, at)| VisibleRange::page(len, most, at.min(len - 1)));
        Board::new(rows, columns).within(room, CELL)
    }

    pub(super) fn look(&self, hue: Color32, [y, x]: [usize; 2]) -> Look {
        let look = Look::new(hue, self.values.at(y, x), self.values.peak());
        look.of(Spot::Named { grid: self.name, y, x })
    }

    /// `style` says whether a cell has its value yet, and how it stands out.
    pub(super) fn draw(
        &self,
        stage: &mut Stage,
        board: &Board,
        hue: Color32,
        style: impl Fn([usize; 2]) -> (bool, Emphasis),
    ) {
        let peak = self.values.peak();
        stage.grid(board, |y, x| {
            let (is_shown, emphasis) = style([y, x]);
            let look = Look::new(hue, self.values.at(y, x), peak);
            look.of(Spot::Named { grid: self.name, y, x }).when(is_shown).with(emphasis)
        });
    }

    pub(super) fn pointed(&self, stage: &Stage) -> Option<[usize; 2]> {
        match stage.pointer? {
            Spot::Named { grid, y, x } if grid == self.name => {
                (y < self.values.height && x < self.values.width).then_some([y, x])
            }
            _ => None,
        }
    }

    pub(super) fn tensor(&self) -> Tensor {
        let Matrix { height, width, values } = &self.values;
        Tensor::new(Shape::new(1, 1, *height, *width), values.clone())
    }

    /// Under `filter` at every place, on the GPU.
    pub(super) fn filtered(
        &self,
        name: &'static str,
        filter: &Self,
        setup: &mut Setup,
    ) -> Result<Self, LessonError> {
        let input = self.tensor();
        let [y, x] = [filter.values.height, filter.values.width].map(AxisWindow::plain);
        let conv =
            Conv::new(Geometry::new(input.shape(), y, x, PadMode::Zeros)?, filter.tensor(), 1)?;
        let mut output = setup.bench.read(Op::Conv(conv.clone()), setup.kernel(), &input)?;
        clear_residues(&conv, &input, &mut output.clone(), &mut output);
        Ok(Self::of(name, &output))
    }
}

pub(super) fn plain(_: [usize; 2]) -> (bool, Emphasis) {
    (true, Emphasis::Plain)
}

pub(super) fn product(left: &Matrix, right: &Matrix) -> Matrix {
    Matrix::from_fn(left.height, right.width, |y, x| {
        total(&Vec::from_iter((0..left.width).map(|k| (left.at(y, k), right.at(k, x)))))
    })
}
