//! One workgroup's memory from barrier to barrier, as the simulator has traced it.

use std::collections::{BTreeMap, BTreeSet};

use egui::{Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind, Prepared, Setup};
use super::parts::plural;
use super::requests::BANK_QUEUES;
use crate::debug::simulator::{Access, ShaderScalar, Simulation, Touch};
use crate::debug::trace::WorkgroupTrace;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::example::Example;
use crate::learn::figure::{Cell, Emphasis, Spot};
use crate::learn::stage::{Look, Stage};
use crate::math::op::Op;

/// As many as the timeline has room for.
const MOST_PHASES: usize = 6;
/// The words in a row of the picture.
const ROW: usize = 32;

pub(super) const BARRIERS: DiagramKind = DiagramKind {
    name: "barriers",
    listing: "barriers",
    prepare: Barriers::prepare,
    ..BANK_QUEUES
};

struct Barriers(WorkgroupTrace);

impl Barriers {
    fn prepare(setup: &mut Setup) -> Prepared {
        let (op, target) = (Op::Conv(setup.example.conv.clone()), &setup.bench.engine.gpu().target);
        let simulation = Simulation::new(setup.kernel(), &op, setup.bench.precision, target)?;
        let trace = WorkgroupTrace::record(simulation.with_input(&setup.example.input), 0, [0; 3])?;
        let mut trace = trace.expect("every layer has a first workgroup");
        trace.phases.retain(|phase| !phase.touches.is_empty());
        trace.phases.truncate(MOST_PHASES);
        Ok(Box::new(Self(trace)))
    }
}

impl Diagram for Barriers {
    /// A beat for each stretch between two barriers.
    fn beats(&self, _: &Example) -> usize {
        self.0.phases.len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, trace) = (stage.colours, stage.moment, &self.0);
        let (touches, writes) = (&trace.phases[moment.beat].touches, |phase: usize| {
            trace.phases[phase].touches[0].access == Access::Write
        });
        let [across, down, _] = trace.grid.workgroup_size;
        let own = match stage.pointer {
            Some(Spot::Named { grid: "invocations", y, x }) => y * across + x,
            // One that both stages and sums, and is not the first of anything.
            _ => across + 2,
        };

        for phase in 0..trace.phases.len() {
            let rect = Rect::from_min_size(pos2(148.0 * phase as f32, -78.0), vec2(132.0, 28.0));
            let is_now = phase == moment.beat;
            stage.fill(
                rect,
                6.0,
                if is_now { stage.tint(colours.accent, 0.35) } else { colours.panel },
            );
            let name = if writes(phase) { "write" } else { "read" };
            stage.label_within(
                rect.center(),
                14.0,
                124.0,
                &format!("<{}:{name}>", if is_now { 'b' } else { 'w' }),
            );
            let bar = Rect::from_center_size(rect.right_center() + vec2(8.0, 0.0), vec2(5.0, 40.0));
            stage.fill(bar, 2.0, if is_now { colours.text } else { stage.tint(colours.weak, 0.6) });
            if is_now {
                stage.label_within(bar.center_top() - vec2(0.0, 11.0), 13.0, 70.0, "<b:barrier>");
            }
        }
        stage.claim(Rect::from_min_max(pos2(-20.0, -120.0), pos2(920.0, 0.0)));

        let grid =
            |rows, columns| Board::new(VisibleRange::whole(rows), VisibleRange::whole(columns));
        let lanes = grid(down, across).with_cell(30.0, 30.0).at(pos2(0.0, 0.0));
        let busy = BTreeSet::from_iter(touches.iter().map(|touch| touch.lane));
        for (y, x, rect) in lanes.cells() {
            let lane = y * across + x;
            let fill = if busy.contains(&lane) {
                stage.tint(colours.accent, 0.75)
            } else {
                colours.control
            };
            stage.fill(rect.shrink(2.0), 13.0, fill);
            stage.outline((lane == own).then(|| rect.shrink(1.0)), 2.6, colours.text);
            let spot = Spot::Named { grid: "invocations", y, x };
            stage.cells.push(Cell { rect, spot, value: None, emphasis: Emphasis::Plain });
        }
        stage.claim(lanes.rect());
        stage.name(
            lanes.rect(),
            &format!("<a:invocations>  <w:{} of {} busy>", busy.len(), across * down),
        );

        for (i, array) in trace.arrays.iter().enumerate() {
            let words = array.bytes / array.scalar_bytes;
            let board = grid(words.div_ceil(ROW), ROW)
                .with_cell(18.0, 13.0)
                .at(pos2(310.0, 136.0 * i as f32));
            let is_weights = array.name.contains("weights");
            let (hue, peak) = if is_weights {
                (colours.filter, example.peaks.weight)
            } else {
                (colours.input, example.peaks.input)
            };
            let held = match moment.beat {
                beat if !moment.is_pending() || !writes(beat) => trace.contents(beat, array.memory),
                0 => BTreeMap::new(),
                beat => trace.contents(beat - 1, array.memory),
            };
            let reached = |only: Option<usize>| {
                let own = touches.iter().filter(|it| {
                    it.memory == array.memory && only.is_none_or(|lane| it.lane == lane)
                });
                BTreeSet::from_iter(own.map(|touch| touch.offset))
            };
            let (by_any, by_one) = (reached(None), reached(Some(own)));
            stage.grid(&board, |y, x| {
                let offset = (y * ROW + x) * array.scalar_bytes;
                let value = held.get(&offset).and_then(|held| match held {
                    ShaderScalar::Float(value) => Some(*value),
                    _ => None,
                });
                Look::new(hue, value, peak).with(if by_any.contains(&offset) {
                    Emphasis::Plain
                } else {
                    Emphasis::Dim
                })
            });
            for (.., rect) in board
                .cells()
                .filter(|(y, x, _)| by_one.contains(&((y * ROW + x) * array.scalar_bytes)))
            {
                stage.outline(rect.shrink(0.8), 1.8, colours.text);
            }
            let tag = if is_weights { 'f' } else { 'i' };
            stage.name(
                board.rect(),
                &format!("<{tag}:{}>  <w:framed: what the framed invocation touches>", array.name),
            );
        }

        let earlier = trace.phases[..=moment.beat].iter().flat_map(|phase| &phase.touches);
        let written = earlier.filter(|touch| touch.access == Access::Write);
        let writers =
            BTreeMap::from_iter(written.map(|touch| ((touch.memory, touch.offset), touch.lane)));
        let is_foreign =
            |it: &&Touch| writers.get(&(it.memory, it.offset)).is_some_and(|&by| by != it.lane);
        let foreign = touches.iter().filter(is_foreign).count();
        stage.fact("base", 8 * (moment.beat / 2));
        stage.fact("writes", writes(moment.beat));
        stage.result("touches", touches.len());
        stage.result("foreign", foreign);
        stage.answer(match writes(moment.beat) {
            true => format!(
                "{} write <b:{}>. Nobody may read until all have reached the barrier.",
                plural(busy.len(), "invocation"),
                plural(touches.len(), "word")
            ),
            false => format!(
                "Of <b:{}>, <b:{foreign}> are of words that another invocation wrote. Nobody may overwrite them yet.",
                plural(touches.len(), "read")
            ),
        });
    }
}
