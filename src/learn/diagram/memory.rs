//! An operand as we think of it, beside the same values as its kernel had them in memory.

use egui::{Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind, Prepared, Setup, classic};
use super::parts::{self, emphasis};
use crate::compute::kernel::Role;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::error::LessonError;
use crate::learn::example::Example;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short};
use crate::math::layout::{Addressing, Digit, Place, Slot};
use crate::math::op::Op;
use crate::math::tensor::Index;

/// Scalars in a line of the picture: four texels.
const LINE: usize = 16;

pub(super) const MEMORY: DiagramKind = DiagramKind {
    hides: &[Control::Weights, Control::Bias, Control::Activation],
    needs_a_classic_kernel: true,
    usual: |setting| {
        (setting.patch, setting.channels, setting.layer.kernel) =
            ([3, 4], 3, classic("packed-conv"));
    },
    ..DiagramKind::new("memory", "layout", prepare)
};

/// An operand as the kernel had it in memory.
struct Stored {
    role: Role,
    memory: Addressing,
    values: Vec<f32>,
    listing: &'static str,
}

fn prepare(setup: &mut Setup) -> Prepared {
    let (example, kernel) = (setup.example, setup.kernel());
    let role = if setup.classic_kernel()?.has_patches() { Role::Patches } else { Role::Input };
    let op = Op::Conv(example.conv.clone());
    let output = setup.bench.run(op, kernel, example.input.clone().into(), true)?;
    let memory = output.memory.expect("the layer was inspected");
    let [band] = &memory.bands[..] else { return Err(LessonError::TooLarge(example.conv.macs())) };
    let i = band.operands.iter().position(|(operand, _)| operand.role == role);
    let i = i.expect("the kernel has it");
    let gpu = setup.bench.engine.gpu();
    let values = gpu.scoped(|| band.read(gpu, i))?;
    let listing = match kernel.to_string().as_str() {
        "packed-conv" => "texels",
        "im2col-rows" => "rows",
        "im2col-tiled" => "tiles",
        _ => "layout",
    };
    Ok(Box::new(Stored { role, memory: band.operands[i].0.memory.clone(), values, listing }))
}

impl Stored {
    /// The scalars that belong together: a texel, a tile, or a row.
    fn unit(&self, example: &Example) -> usize {
        let is_packed =
            self.memory.places().last().is_some_and(|place| place.digit.modulus.is_some());
        match (self.role == Role::Patches, is_packed) {
            (true, true) => LINE,
            (true, false) => example.columns(),
            (false, true) => 4,
            (false, false) => example.input.shape().w,
        }
    }
}

impl Diagram for Stored {
    /// A beat for each unit.
    fn beats(&self, example: &Example) -> usize {
        self.memory.size().div_ceil(self.unit(example))
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        stage.listing = Some(self.listing);
        let (colours, moment, memory) = (stage.colours, stage.moment, &self.memory);
        let (unit, shape, is_matrix) =
            (self.unit(example), memory.shape(), self.role == Role::Patches);
        let element =
            |address| if let Slot::Element(at) = memory.locate(address) { Some(at) } else { None };
        let spot = |at: Index| match is_matrix {
            true => Spot::Patch { row: example.row(at), column: at.c },
            false => Spot::Input { c: at.c, y: at.y as isize, x: at.x as isize },
        };
        let pointed = match stage.pointer {
            Some(Spot::Patch { row, column }) => Some(example.at(column, row)),
            Some(Spot::Input { c, y, x }) => example.source(c, y, x),
            _ => None,
        };
        let pointed = pointed.filter(|&at| shape.contains(at));
        let run_of = |index: usize| index * unit..((index + 1) * unit).min(memory.size());
        let own = run_of(moment.beat).find_map(element).unwrap_or_default();
        let run = run_of(pointed.map_or(moment.beat, |at| memory.address(at) / unit));
        let look = |at: Index, value: f32, otherwise| {
            let stress =
                emphasis(run.contains(&memory.address(at)), pointed == Some(at), otherwise);
            Look::new(colours.input, value, example.peaks.input).of(spot(at)).with(stress)
        };

        let mut logical: Vec<(Index, Rect)> = Vec::new();
        if is_matrix {
            let board = example.matrix_board(example.row(own), own.c, 16).with_cell(27.0, 26.0);
            let board = board.centred(pos2(-board.rect().width() / 2.0, 0.0));
            logical
                .extend(board.cells().map(|(row, column, rect)| (example.at(column, row), rect)));
            parts::matrix_frame(stage, example, &board, "im2col matrix");
        } else {
            let channels = VisibleRange::page(shape.c, 8, own.c).shown;
            let plane = Board::new(
                VisibleRange::page(shape.h, 4, own.y),
                VisibleRange::page(shape.w, 4, own.x),
            );
            let plane = plane.within(vec2(760.0 / channels.len() as f32, 100.0), 32.0);
            let step = vec2(plane.rect().width().max(90.0) + 18.0, 0.0);
            for (i, &c) in channels.iter().enumerate() {
                let x = step.x * (i as f32 - (channels.len() - 1) as f32 / 2.0);
                let board = plane.centred(pos2(x, -plane.rect().height() / 2.0));
                logical.extend(board.cells().map(|(y, x, rect)| (Index::new(0, c, y, x), rect)));
                let part = if board.size().starts_with("part") { " <w:part>" } else { "" };
                stage.label_within(
                    board.rect().center_top() - vec2(0.0, 14.0),
                    14.0,
                    step.x - 6.0,
                    &format!("<i:channel {c}>{part}"),
                );
            }
        }
        let value = |at: Index| {
            if is_matrix {
                example.term(Index { c: 0, ..at }, at.c).value
            } else {
                example.input[at]
            }
        };
        for &(at, rect) in &logical {
            stage.claim(rect.expand(3.0));
            stage.cell(rect, look(at, value(at), Emphasis::Dim));
        }

        let most = if is_matrix { 12 } else { 5 };
        let lines =
            VisibleRange::page(memory.size().div_ceil(LINE), most, moment.beat * unit / LINE);
        let board = Board::new(lines, VisibleRange::whole(LINE).grouped(4));
        let board =
            if is_matrix { board.with_cell(27.0, 26.0) } else { board.with_cell(34.0, 30.0) };
        let half = board.rect().size() / 2.0;
        let board = board.centred(if is_matrix {
            pos2(72.0 + half.x, 0.0)
        } else {
            pos2(0.0, 66.0 + half.y)
        });
        stage.claim(board.rect().expand(3.0));
        for (line, offset, rect) in board.cells() {
            let address = line * LINE + offset;
            let Some(&held) = self.values.get(address) else { continue };
            let is_filled =
                moment.has_done(address / unit) || (pointed.is_some() && run.contains(&address));
            let spare = Look {
                hollow: true,
                struck: held.is_nan() && is_filled,
                ..Look::new(colours.weak, (!held.is_nan()).then_some(held), 1.0)
            };
            stage.cell(
                rect,
                element(address)
                    .map_or(spare, |at| look(at, held, Emphasis::Plain))
                    .when(is_filled),
            );
            if offset == 0 && !stage.is_asking {
                stage.label(
                    rect.left_center() - vec2(6.0, 0.0),
                    egui::Align::Max,
                    11.0,
                    &format!("<w:{address}>"),
                );
            }
        }
        let part = if board.rows.shown.len() < board.rows.len { ", part" } else { "" };
        stage.title(
            board.rect(),
            &format!("<b:memory>  <m:{}><w:{part}>", memory.layout().spelled()),
            "",
        );
        stage.column_ruler(&board);
        let in_memory = |address: usize| board.cell(address / LINE, address % LINE);
        let moving: Vec<_> =
            logical.iter().filter(|(at, _)| run.contains(&memory.address(*at))).collect();
        for &&(at, rect) in &moving {
            let address = memory.address(at);
            stage.fly(Some(rect), in_memory(address), look(at, value(at), Emphasis::Lit));
        }

        let at = pointed.or(moving.get(moving.len() / 2).map(|(at, _)| *at)).unwrap_or(own);
        let address = memory.address(at);
        let name = if is_matrix {
            format!("matrix[{}, {}]", example.row(at), at.c)
        } else {
            format!("input[{}, {}, {}]", at.c, at.y, at.x)
        };
        let sum = |term: &dyn Fn(&Place) -> String| {
            let places =
                memory.places().iter().filter(|place| place.extent > 1 || place.stride == 1);
            places
                .map(|place| format!("{}×{}", term(place), place.stride))
                .collect::<Vec<_>>()
                .join(" + ")
        };
        let formula = sum(&|place| match (Digit { align: None, ..place.digit }).to_string() {
            digit if digit.len() > 1 => format!("({digit})"),
            axis => axis,
        });
        let filled = sum(&|place| memory.digit_at(place, at).to_string());
        let taps = memory.taps();
        let facts = [
            ("row", example.row(at)),
            ("column", at.c),
            ("c", at.c / taps),
            ("tap", at.c % taps),
            ("y", at.y),
            ("x", at.x),
            ("quads", example.input.shape().quads()),
        ];
        facts.into_iter().for_each(|(name, count)| stage.fact(name, count));
        stage.result("address", address);
        stage.result("value", short(self.values[address]));
        stage.fact("formula", formula.replace('×', " * ").replace('/', " // ").replace('%', " % "));
        stage.fact("spare", memory.size() - shape.count());
        stage.ask(format!("At which address does <i:{name}> lie?"), address as f32);
        stage.answer(format!(
            "<i:{name} = {}> lies at  <w:{formula}>  =  {filled}  =  <b:{address}>",
            short(self.values[address])
        ));
    }
}
