//! What one output of a stack of layers depends on, traced back a layer at a time.

use std::collections::BTreeSet;

use egui::Rect;

use super::kind::{Diagram, DiagramKind, Prepared, Setup};
use super::parts::{emphasis, plural};
use crate::learn::board::{Board, BoardRow, CELL, VisibleRange};
use crate::learn::control::Control;
use crate::learn::error::LessonError;
use crate::learn::example::Example;
use crate::learn::exercise::Exercise;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::patch;
use crate::learn::stage::{Look, Stage};
use crate::math::conv::Geometry;
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape, Tensor};

/// A stack gets no deeper once one output sees this many pixels across.
const WIDEST_FIELD: usize = 33;
/// The dilation of the later layers, over that of the first.
const ALIKE: [usize; 2] = [1, 1];
const DOUBLING: [usize; 2] = [2, 4];

pub(super) const FIELD: DiagramKind = DiagramKind {
    hides: &[Control::Patch],
    least_input: |exercise, patch| least_input(exercise, patch, ALIKE),
    ..DiagramKind::new("field", "field", |setup| prepare(setup, ALIKE))
};

pub(super) const DOUBLING_FIELD: DiagramKind = DiagramKind {
    hides: &[Control::Patch],
    least_input: |exercise, patch| least_input(exercise, patch, DOUBLING),
    ..DiagramKind::new("doubling-field", "field", |setup| prepare(setup, DOUBLING))
};

struct Field {
    /// Each layer of the stack, and its output.
    layers: Vec<(Geometry, Tensor)>,
}

/// Enough for the last layer to have 3×3 outputs, or one if they are strided.
fn least_input(
    exercise: &Exercise,
    patch: Shape,
    factors: [usize; 2],
) -> Result<[usize; 2], LessonError> {
    let first = *exercise.conv(patch)?.geometry();
    let outputs = if first.y().stride == 1 && first.x().stride == 1 { 3 } else { 1 };
    Ok(input_for(&first, fitting(&first, &factors), outputs))
}

/// The factors of the later layers that leave the field narrow enough to draw.
fn fitting<'a>(first: &Geometry, factors: &'a [usize]) -> &'a [usize] {
    let fits = |&depth: &usize| {
        input_for(first, &factors[..depth], 1).iter().all(|&side| side <= WIDEST_FIELD)
    };
    &factors[..(0..=factors.len()).rfind(fits).unwrap_or(0)]
}

/// The (height, width) that leaves the last layer so many `outputs` along each axis.
fn input_for(first: &Geometry, factors: &[usize], outputs: usize) -> [usize; 2] {
    [first.y(), first.x()].map(|window| {
        let before = |len: usize, factor: &usize| {
            (len - 1) * window.stride + (window.span() - 1) * factor + 1
        };
        // Along a filter of one tap there is no field to see.
        let outputs = if window.size == 1 { 1 } else { outputs };
        before(factors.iter().rev().fold(outputs, before), &1)
    })
}

fn prepare(setup: &mut Setup, factors: [usize; 2]) -> Prepared {
    let (first, kernel) = (*setup.example.geometry(), setup.kernel());
    let mut layers = vec![(first, setup.example.output.clone())];
    for factor in fitting(&first, &factors) {
        let input = &layers[layers.len() - 1].1;
        let mut deeper = setup.exercise.clone();
        deeper.setting.channels = input.shape().c;
        deeper.setting.layer.dilation =
            deeper.setting.layer.dilation.map(|dilation| dilation * factor);
        let conv = deeper.conv(input.shape())?;
        layers.push((*conv.geometry(), setup.bench.read(Op::Conv(conv), kernel, input)?));
    }
    Ok(Box::new(Field { layers }))
}

/// The rows and the columns that are read: every pixel where they cross is.
type Reach = [BTreeSet<usize>; 2];

fn read_by(geometry: &Geometry, reach: &Reach) -> Reach {
    [(0, geometry.y(), geometry.input().h), (1, geometry.x(), geometry.input().w)].map(
        |(axis, window, len)| {
            let positions = reach[axis]
                .iter()
                .flat_map(|&at| (0..window.size).map(move |k| window.position(at, k)));
            positions.filter_map(|position| geometry.pad_mode().source(position, len)).collect()
        },
    )
}

impl Diagram for Field {
    /// A beat for each layer.
    fn beats(&self, _: &Example) -> usize {
        self.layers.len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let layers = &self.layers;
        let (colours, moment, depth) = (stage.colours, stage.moment, layers.len());
        let planes: Vec<_> =
            [&example.input].into_iter().chain(layers.iter().map(|(_, output)| output)).collect();
        let trace = |top: usize, y: usize, x: usize| {
            let mut reaches = vec![Reach::default(); depth + 1];
            reaches[top] = [[y].into(), [x].into()];
            (0..top)
                .rev()
                .for_each(|layer| reaches[layer] = read_by(&layers[layer].0, &reaches[layer + 1]));
            reaches
        };
        let last = planes[depth].shape();
        let own = trace(depth, last.h / 2, last.w / 2);
        let (top, reaches, traced) = match stage.pointer {
            Some(Spot::Deep { layer, y, x }) if (1..=depth).contains(&layer) => {
                (layer, trace(layer, y, x), 0)
            }
            _ => (depth, own.clone(), depth - 1 - moment.beat),
        };

        let axis = |len: usize, read: &BTreeSet<usize>| {
            let read: Vec<_> = read.iter().copied().collect();
            VisibleRange::around(len, 33, if read.is_empty() { &[0] } else { &read })
        };
        let board = |(plane, reach): (&&Tensor, &Reach)| {
            Board::new(axis(plane.shape().h, &reach[0]), axis(plane.shape().w, &reach[1]))
        };
        let boards: Vec<_> = planes.iter().zip(&own).map(board).collect();
        let across: usize = boards.iter().map(|board| board.columns.shown.len()).sum();
        let down = boards.iter().fold(1, |most, board| board.rows.shown.len().max(most));
        let (side, mut board_row) =
            ((720.0 / across as f32).min(280.0 / down as f32).min(CELL), BoardRow::default());
        let boards: Vec<_> = boards
            .into_iter()
            .map(|board| (board_row.place(board.with_cell(side, side)), board_row.skip(48.0)).0)
            .collect();

        let around = |layer: usize| -> Option<Rect> {
            let [rows, columns] =
                reaches[layer].each_ref().map(|read| Some(*read.first()?..read.last()? + 1));
            boards[layer].span(rows?, columns?)
        };
        let growing = |layer: usize| {
            let progress = if layer == traced { moment.flown(0, 1) } else { 1.0 };
            Some(around(layer + 1)?.lerp_towards(&around(layer)?, progress))
        };
        for layer in traced..top {
            stage.beam(
                growing(layer).filter(|rect| {
                    around(layer + 1).is_some_and(|next| rect.right() < next.left())
                }),
                around(layer + 1),
                colours.input,
            );
        }
        for (layer, (plane, board)) in planes.iter().zip(&boards).enumerate() {
            let (hue, peak) =
                (if layer == 0 { colours.input } else { colours.output }, patch::peak(plane));
            let is_traced = layer > traced || (layer == traced && moment.is_done());
            stage.grid(board, |y, x| {
                let is_read =
                    is_traced && reaches[layer][0].contains(&y) && reaches[layer][1].contains(&x);
                let look = Look::new(hue, plane[Index::new(0, 0, y, x)], peak).of(Spot::Deep {
                    layer,
                    y,
                    x,
                });
                look.with(emphasis(is_read, is_read && layer == top, Emphasis::Dim))
            });
            let name = match layer
                .checked_sub(1)
                .map(|layer| [layers[layer].0.y().dilation, layers[layer].0.x().dilation])
            {
                None => "<i:input>".into(),
                Some([y, x]) if y == x => format!("<o:layer {layer}> <w:dilation {y}>"),
                Some([y, x]) => format!("<o:layer {layer}> <w:dilation {y}, {x}>"),
            };
            let size = if stage.is_asking { String::new() } else { board.size() };
            stage.title(board.rect().with_min_y(board.rect().top() + 14.0), &name, &size);
        }
        (traced..top).for_each(|layer| {
            stage.outline(
                growing(layer),
                2.4,
                if layer == 0 { colours.input } else { colours.output },
            )
        });

        let extent = |read: &BTreeSet<usize>| {
            read.last().zip(read.first()).map_or(0, |(last, first)| last - first + 1)
        };
        let [height, width] = reaches[traced].each_ref().map(extent);
        let seen = if traced == 0 { "the <i:input>".into() } else { format!("<o:layer {traced}>") };
        stage.fact("layer", traced + 1);
        let windows = || layers.iter().map(|(geometry, _)| geometry.x()).enumerate().rev();
        let listed = windows().map(|(layer, window)| (layer + 1, window.dilation));
        let field = windows()
            .filter(|(layer, _)| (traced..top).contains(layer))
            .fold(1, |field, (_, window)| (field - 1) * window.stride + window.span());
        stage.fact("layers", format!("{:?}", Vec::from_iter(listed.skip(depth - top))));
        stage.fact("dilation", layers[traced].0.x().dilation);
        stage.result("field", field);
        stage.fact("shrinks", last.area() < example.input.shape().area());
        stage.fact("gaps", own[0].iter().any(|read| read.len() < extent(read)));
        stage.ask(
            format!("How many pixels wide is the part of {seen} that this <o:output> depends on?"),
            width as f32,
        );
        let read = plural(reaches[traced][0].len() * reaches[traced][1].len(), "pixel");
        let rest = if width == field { "" } else { " <w:The rest of its field is padding.>" };
        stage.answer(format!(
            "Through {}, one <o:output> sees <b:{height} × {width}> of {seen}, \
             and reads {read} there.{rest}",
            plural(top - traced, "layer")
        ));
        // That would take the borders to work out, and not only the rule.
        stage.prompt.take_if(|_| width != field);
    }
}
