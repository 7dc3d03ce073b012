//! What the lanes of a subgroup ask of memory at once, as the simulator has traced it: the sectors
//! that a buffer sends, and the queues at the banks of workgroup memory.

use std::collections::{BTreeMap, BTreeSet};

use egui::{Align, Color32, Pos2, Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind, Prepared, Setup, TRACED, classic};
use super::parts::plural;
use crate::compute::kernel::Role;
use crate::debug::simulator::{
    Access, BANK_BYTES, BANKS, SECTOR_BYTES, SUBGROUP_LANES, Simulation, Space, Usage,
};
use crate::debug::trace::MemoryUse;
use crate::draw::display::ink_on;
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::figure::{Cell, Emphasis, Face, Mark, Spot, Text};
use crate::learn::stage::Stage;
use crate::math::op::Op;
use crate::math::tensor::Index;

const PITCH: f32 = 27.0;
/// Sectors side by side, the most of them, and the height of a row of them.
const ACROSS: usize = 4;
const MOST_SECTORS: usize = 24;
const ROW: f32 = 58.0;
/// The most words of a bank's queue that are drawn.
const DEEPEST: usize = 8;

pub(super) const COALESCING: DiagramKind = DiagramKind {
    usual: |setting| {
        (setting.patch, setting.channels) = ([4, 34], 4);
        (setting.layer.maps, setting.layer.kernel) = (4, classic("implicit-gemm"));
    },
    fixes: &[Control::Channels, Control::Maps, Control::Groups],
    hides: &[Control::Weights, Control::Bias, Control::Activation],
    needs_a_classic_kernel: true,
    ..DiagramKind::new("coalescing", "coalescing", |setup| Requests::prepare(setup, false))
};

pub(super) const BANK_QUEUES: DiagramKind = DiagramKind {
    usual: |setting| {
        (setting.patch, setting.channels) = ([6, 10], 2);
        (setting.layer.maps, setting.layer.kernel) = (32, classic("implicit-gemm-local"));
    },
    fixes: TRACED,
    ..DiagramKind::new("banks", "banks", |setup| Requests::prepare(setup, true))
};

struct Requests {
    are_of_banks: bool,
    /// What each is of, and one request of it.
    accesses: Vec<(String, Usage)>,
}

impl Requests {
    fn prepare(setup: &mut Setup, are_of_banks: bool) -> Prepared {
        setup.classic_kernel()?;
        let (op, target) = (Op::Conv(setup.example.conv.clone()), &setup.bench.engine.gpu().target);
        let simulation = Simulation::new(setup.kernel(), &op, setup.bench.precision, target)?;
        let mut simulation = simulation.with_input(&setup.example.input);
        // The first workgroup and the last.
        simulation.max_work = 1;
        let mut accesses = Vec::<(String, Usage)>::new();
        let mut lines = MemoryUse::measure(simulation, Index::default())?.lines;
        lines.retain(|line| line.operand != Some(Role::Bias));
        lines.sort_by_key(|line| (line.pass, line.usage.memory));
        for line in
            lines.into_iter().filter(|line| (line.usage.space == Space::Workgroup) == are_of_banks)
        {
            let label = line.usage.label.split('[').next().unwrap_or_default();
            let name = line.operand.map_or(label.into(), |operand| operand.to_string());
            let name = format!("{} {name}", line.usage.access);
            if accesses.iter().all(|(other, _)| *other != name) {
                accesses.push((name, line.usage));
            }
        }
        accesses.sort_by_key(|(_, usage)| are_of_banks && usage.access == Access::Read);
        Ok(Box::new(Self { are_of_banks, accesses }))
    }
}

/// In the order of their addresses.
fn sectors_of(usage: &Usage) -> Vec<usize> {
    let bytes = usage.example.iter().flat_map(|(_, bytes)| bytes.clone());
    Vec::from_iter(BTreeSet::from_iter(bytes.map(|byte| byte / SECTOR_BYTES)))
}

/// A word of memory, or a lane, with the number of a lane on it.
fn tile(stage: &mut Stage, rect: Rect, fill: Color32, lane: Option<usize>) {
    stage.claim(rect);
    stage.fill(rect.shrink(1.0), 3.0, fill);
    if let Some(lane) = lane {
        let text = Text::plain(lane.to_string(), ink_on(fill), Face::Strong);
        stage.marks.push(Mark::Label { at: rect.center(), align: Align::Center, size: 13.0, text });
    }
}

impl Diagram for Requests {
    /// A beat for each kind of access.
    fn beats(&self, _: &Example) -> usize {
        self.accesses.len()
    }

    fn draw(&self, stage: &mut Stage, _: &Example) {
        let (colours, moment) = (stage.colours, stage.moment);
        let (name, usage) = &self.accesses[moment.beat];
        let hue = match name.rsplit(['_', ' ']).next() {
            Some("weights") => colours.filter,
            Some("output") => colours.output,
            _ => colours.input,
        };
        let lanes = BTreeMap::from_iter(
            usage.example.iter().map(|(lane, bytes)| (lane % SUBGROUP_LANES, bytes)),
        );
        // Each word that is asked for, and the first lane that does.
        let words = lanes.iter().rev().flat_map(|(&lane, bytes)| {
            (bytes.start / BANK_BYTES..bytes.end.div_ceil(BANK_BYTES)).map(move |word| (word, lane))
        });
        let words = BTreeMap::from_iter(words);
        let sectors = sectors_of(usage);
        let queue = |bank: usize| words.keys().filter(move |&word| word % BANKS == bank);
        let tall = if self.are_of_banks { 24.0 } else { 32.0 };
        let square = |corner: Pos2| Rect::from_min_size(corner, vec2(PITCH, tall));
        let in_sector = |sector: usize, word: usize| {
            let (x, y) = ((sector % ACROSS) as f32, (sector / ACROSS) as f32);
            square(pos2((8.0 * PITCH + 6.0) * x + PITCH * word as f32 - 9.0, 86.0 + ROW * y))
        };
        let place = |word: usize| match self.are_of_banks {
            true => {
                let depth = queue(word % BANKS)
                    .position(|&other| other == word)
                    .filter(|&it| it < DEEPEST)?;
                Some(square(pos2(PITCH * (word % BANKS) as f32, 72.0 + 25.0 * depth as f32)))
            }
            false => {
                let sector =
                    sectors.binary_search(&(word / 8)).ok().filter(|&it| it < MOST_SECTORS)?;
                Some(in_sector(sector, word % 8))
            }
        };
        let own = |lane: usize| square(pos2(PITCH * lane as f32, 0.0));
        let width = PITCH * SUBGROUP_LANES as f32;
        let pointed =
            if let Some(Spot::Named { x, .. }) = stage.pointer { lanes.get(&x) } else { None };

        let filled = stage.shade(hue, 0.9);
        for lane in 0..SUBGROUP_LANES {
            let start = lanes.get(&lane).map(|bytes| bytes.start as f32);
            tile(
                stage,
                own(lane),
                if start.is_some() { filled } else { colours.panel },
                start.map(|_| lane),
            );
            let spot = Spot::Named { grid: "starts", y: 0, x: lane };
            stage.cells.push(Cell {
                rect: own(lane),
                spot,
                value: start,
                emphasis: Emphasis::Plain,
            });
        }
        let size = usage.example[0].1.len();
        let heading = format!(
            "<b:each lane {name}>  <w:{size} bytes each, {} at once>",
            plural(lanes.len(), "lane")
        );
        stage.label_within(pos2(width / 2.0, -16.0), 15.0, width, &heading);

        if self.are_of_banks {
            for bank in 0..BANKS {
                let x = PITCH * bank as f32;
                stage.fill(
                    Rect::from_min_size(pos2(x + 1.0, 50.0), vec2(PITCH - 2.0, 224.0)),
                    4.0,
                    colours.panel,
                );
                stage.label(
                    pos2(x + PITCH / 2.0, 61.0),
                    Align::Center,
                    11.0,
                    &format!("<w:{bank}>"),
                );
            }
        } else {
            for (i, sector) in sectors.iter().enumerate().take(MOST_SECTORS) {
                (0..8).for_each(|word| tile(stage, in_sector(i, word), colours.control, None));
                let first = SECTOR_BYTES * sector;
                let name = format!("<w:bytes {first} to {}>", first + SECTOR_BYTES - 1);
                stage.label(in_sector(i, 0).left_top() + vec2(2.0, -9.0), Align::Min, 12.0, &name);
            }
        }
        for (i, (&lane, &bytes)) in lanes.iter().enumerate() {
            let Some(to) = place(bytes.start / BANK_BYTES) else { continue };
            let progress = moment.flown(i, lanes.len());
            if pointed == Some(&bytes) {
                stage.outline(own(lane), 2.4, colours.text);
            } else if progress > 0.0 && !moment.is_done() {
                tile(stage, own(lane).lerp_towards(&to, progress), filled, Some(lane));
            }
        }
        for (&word, &lane) in words.iter().filter(|_| moment.is_done()) {
            let Some(rect) = place(word) else { continue };
            tile(stage, rect, filled, Some(lane));
            let is_pointed = pointed.is_some_and(|bytes| bytes.contains(&(word * BANK_BYTES)));
            stage.outline(is_pointed.then_some(rect), 2.4, colours.text);
        }

        let cycles = (0..BANKS).map(|bank| queue(bank).count()).max().unwrap_or(0);
        let (note, bottom) = match self.are_of_banks {
            true if cycles > DEEPEST => {
                (format!("32 banks, with the first {DEEPEST} words of each queue"), 274.0)
            }
            true => ("32 banks. A word shows the first lane that wants it.".into(), 274.0),
            false => {
                let rows = sectors.len().min(MOST_SECTORS).div_ceil(ACROSS);
                let note = match sectors.len() > MOST_SECTORS {
                    true => format!("the first {MOST_SECTORS} sectors"),
                    false => {
                        "A word shows the first lane that wants it. Grey ones come unasked.".into()
                    }
                };
                (note, 66.0 + ROW * rows as f32)
            }
        };
        stage.label_within(
            pos2(width / 2.0, bottom + 16.0),
            13.0,
            width + 20.0,
            &format!("<w:{note}>"),
        );

        let asked = BTreeSet::from_iter(lanes.values().flat_map(|&bytes| bytes.clone())).len();
        let (fetched, least) = (SECTOR_BYTES * sectors.len(), words.len().div_ceil(BANKS));
        stage.fact("size", size);
        stage.result("sectors", sectors.len());
        stage.result("used", 100 * asked / fetched);
        stage.result("cycles", cycles);
        stage.result("least_cycles", least);
        stage.answer(match (pointed, self.are_of_banks) {
            (Some(bytes), _) => {
                format!("This lane wants bytes <b:{}> to <b:{}>.", bytes.start, bytes.end - 1)
            }
            (None, true) => format!(
                "{} queue for <b:{}>. <w:Spread evenly they would take {least}.>",
                plural(words.len(), "word"),
                plural(cycles, "cycle")
            ),
            (None, false) => format!(
                "{asked} bytes are wanted, and {fetched} come, in {}: <b:{}%> is used.",
                plural(sectors.len(), "sector"),
                100 * asked / fetched
            ),
        });
    }
}
