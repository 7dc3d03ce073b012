//! One workgroup of `implicit-gemm-local`: its sums advance through workgroup memory.

use egui::{Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, emphasis, total};
use crate::learn::board::{Board, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage};

/// As in the shader: the terms that are staged at once, and a workgroup's pixels and maps.
const TERMS: usize = 8;
const BLOCK: usize = 32;
const SIDE: f32 = 7.0;

pub(super) const STAGING: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.channels, setting.layer.maps) = ([6, 10], 4, 32),
    ..DiagramKind::new("staging", "staging", |_| Ok(Box::new(Staging)))
};

struct Staging;

impl Diagram for Staging {
    /// A beat for each turn of the loop.
    fn beats(&self, example: &Example) -> usize {
        example.columns().div_ceil(TERMS)
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, columns) = (stage.colours, stage.moment, example.columns());
        let turn = moment.beat * TERMS..columns.min((moment.beat + 1) * TERMS);
        let (pixels, maps) = (
            VisibleRange::page(example.rows(), BLOCK, 0),
            VisibleRange::page(example.out().c, BLOCK, 0),
        );
        let (all, few) = (
            VisibleRange::around(columns, 40, &[turn.start, turn.end - 1]),
            VisibleRange::whole(TERMS),
        );
        let board = |rows: &VisibleRange, columns: &VisibleRange, x: f32, y: f32| {
            Board::new(rows.clone(), columns.clone()).with_cell(SIDE, SIDE).at(pos2(x, y))
        };
        let staged = TERMS as f32 * SIDE + 10.0;
        let sums = board(&pixels, &maps, 0.0, 0.0);
        let (cells, weights) =
            (board(&pixels, &few, -staged, 0.0), board(&few, &maps, 0.0, -staged));
        let matrix = board(&pixels, &all, -staged - 64.0 - SIDE * all.shown.len() as f32, 0.0);
        let filters = board(&all, &maps, sums.rect().right().max(110.0) + 64.0, -staged);

        let group =
            Rect::from_min_max(pos2(-staged, -staged), sums.rect().max.max(pos2(110.0, 0.0)))
                .expand(9.0);
        stage.fill(group, 8.0, stage.tint(colours.accent, 0.14));
        stage.title(
            group.with_min_y(group.top() + 16.0),
            "<a:one workgroup>",
            &format!("its memory, and its sums: {}", sums.size()),
        );
        let focus = example.follow(Focus::on(example.at(0, 0)), stage.pointer);
        let is_pointing = stage.pointer.is_some();
        let stress = |look: Look, is_own: bool, column: usize| {
            look.with(emphasis(
                is_pointing && is_own,
                is_pointing && look.emphasis == Emphasis::Marked,
                if turn.contains(&column) { Emphasis::Plain } else { Emphasis::Dim },
            ))
        };
        let cell = |stage: &Stage, row, column| {
            stress(
                parts::patch(stage, example, row, column, focus),
                row == example.row(focus.at),
                column,
            )
        };
        let weight = |stage: &Stage, column, map| {
            stress(parts::weight(stage, example, map, column, focus), map == focus.at.c, column)
        };
        matrix.cells().for_each(|(row, column, rect)| stage.cell(rect, cell(stage, row, column)));
        filters
            .cells()
            .for_each(|(column, map, rect)| stage.cell(rect, weight(stage, column, map)));
        let slabs =
            [matrix.span(0..pixels.len, turn.clone()), filters.span(turn.clone(), 0..maps.len)];
        stage.outline(slabs[0], 2.0, colours.input);
        stage.outline(slabs[1], 2.0, colours.filter);
        for (board, name) in
            [(&matrix, "<i:im2col cells> <w:from the input>"), (&filters, "<f:filter matrix>")]
        {
            stage.claim(board.rect().expand(3.0));
            stage.title(board.rect().with_min_y(board.rect().top() + 14.0), name, &board.size());
        }

        let summed = if moment.is_done() { turn.end } else { turn.start };
        stage.grid(&sums, |row, map| {
            let at = example.at(map, row);
            let look = match summed {
                _ if summed == columns => {
                    Look::new(colours.output, example.output[at], example.peaks.output)
                        .of(Spot::Output(at))
                }
                _ => Look::new(
                    colours.output,
                    total(&example.terms(at, 0..summed)),
                    example.peaks.sum,
                )
                .when(summed > 0),
            };
            look.with(emphasis(false, is_pointing && at == focus.at, Emphasis::Plain))
        });
        [&cells, &weights]
            .into_iter()
            .for_each(|board| stage.grid(board, |_, _| Look::new(colours.weak, None, 1.0)));
        let progress = moment.flown(0, 1);
        for (i, column) in turn.clone().enumerate().filter(|_| progress > 0.0) {
            let between =
                |from: Option<Rect>, to: Option<Rect>| Some(from?.lerp_towards(&to?, progress));
            for &row in &pixels.shown {
                between(matrix.cell(row, column), cells.cell(row, i))
                    .into_iter()
                    .for_each(|rect| stage.cell(rect, cell(stage, row, column)));
            }
            for &map in &maps.shown {
                between(filters.cell(column, map), weights.cell(i, map))
                    .into_iter()
                    .for_each(|rect| stage.cell(rect, weight(stage, column, map)));
            }
        }
        stage.leads_to(cells.rect().left_center() - vec2(34.0, 0.0), "");
        let right = pos2(filters.corner.x - 8.0, weights.rect().center().y);
        stage.arrow(right, right - vec2(38.0, 0.0), colours.weak);

        let (rows, maps, terms) = (pixels.shown.len(), maps.shown.len(), turn.len());
        let (loads, products) = ((rows + maps) * terms, rows * maps * terms);
        stage.fact("base", turn.start);
        stage.fact("loads", loads);
        stage.result("products", products);
        stage.ask(format!("How many multiply-adds come of staging {terms} terms for {rows} pixels and {maps} maps?"), products as f32);
        stage.answer(format!("Terms {} to {}: <i:{rows}×{terms} cells> + <f:{terms}×{maps} weights> = <b:{loads}> loads feed {rows}×{maps}×{terms} = <o:{products}> multiply-adds", turn.start, turn.end - 1));
    }
}
