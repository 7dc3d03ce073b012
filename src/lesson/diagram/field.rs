//! What one output of a stack of layers depends on, traced back a layer at a time.

use std::collections::BTreeSet;

use egui::Rect;

use super::parts::{emphasis, plural};
use crate::conv::Geometry;
use crate::lesson::board::{Axis, Board, CELL, Flow};
use crate::lesson::figure::{Emphasis, Spot};
use crate::lesson::stage::{Look, Stage};
use crate::lesson::{Example, patch};
use crate::tensor::{Index, Tensor};

/// The rows and the columns that are read: every pixel where they cross is.
type Reach = [BTreeSet<usize>; 2];

fn read_by(geometry: &Geometry, reach: &Reach) -> Reach {
    [(0, geometry.y(), geometry.input().h), (1, geometry.x(), geometry.input().w)].map(
        |(axis, sweep, len)| {
            let positions = reach[axis]
                .iter()
                .flat_map(|&at| (0..sweep.size).map(move |k| sweep.position(at, k)));
            positions.filter_map(|position| geometry.pad_mode().source(position, len)).collect()
        },
    )
}

/// A beat for each layer.
pub fn draw(stage: &mut Stage, example: &Example, layers: &[(Geometry, Tensor)]) {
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
        Axis::around(len, 33, if read.is_empty() { &[0] } else { &read })
    };
    let board = |(plane, reach): (&&Tensor, &Reach)| {
        Board::new(axis(plane.shape().h, &reach[0]), axis(plane.shape().w, &reach[1]))
    };
    let boards: Vec<_> = planes.iter().zip(&own).map(board).collect();
    let across: usize = boards.iter().map(|board| board.columns.shown.len()).sum();
    let down = boards.iter().fold(1, |most, board| board.rows.shown.len().max(most));
    let (side, mut flow) =
        ((720.0 / across as f32).min(280.0 / down as f32).min(CELL), Flow::default());
    let boards: Vec<_> = boards
        .into_iter()
        .map(|board| (flow.place(board.with_cell(side, side)), flow.skip(48.0)).0)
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
            growing(layer)
                .filter(|rect| around(layer + 1).is_some_and(|next| rect.right() < next.left())),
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
            let look =
                Look::new(hue, plane[Index::new(0, 0, y, x)], peak).of(Spot::Deep { layer, y, x });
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
        stage.title(board.rect().with_min_y(board.rect().top() + 14.0), &name, &board.size());
    }
    (traced..top).for_each(|layer| {
        stage.outline(growing(layer), 2.4, if layer == 0 { colours.input } else { colours.output })
    });

    let extent = |read: &BTreeSet<usize>| {
        read.last().zip(read.first()).map_or(0, |(last, first)| last - first + 1)
    };
    let [height, width] = reaches[traced].each_ref().map(extent);
    let seen = if traced == 0 { "the <i:input>".into() } else { format!("<o:layer {traced}>") };
    stage.fact("layer", traced + 1);
    stage.fact("field", if moment.is_pending() { "?".into() } else { width.to_string() });
    stage.ask(
        format!("How many pixels wide is the part of {seen} that this <o:output> depends on?"),
        width as f32,
    );
    let read = plural(reaches[traced][0].len() * reaches[traced][1].len(), "pixel");
    stage.answer(format!(
        "Through {}, one <o:output> sees <b:{height} × {width}> of {seen}, and reads {read} there.",
        plural(top - traced, "layer")
    ));
}
