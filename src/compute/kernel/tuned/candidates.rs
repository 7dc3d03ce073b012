//! The methods that are worth timing on a layer: a few to start from, and those near a good one.

use super::block::Blocked;
use super::method::{Block, Form, Method, Tile};
use super::tile::evened;
use crate::compute::kernel::Target;
use crate::math::conv::Conv;
use crate::math::tensor::Precision;

/// No interface tells how many cores a GPU has, so blocks are picked for a large one and a small.
const CORES: [usize; 2] = [132, 32];
/// For each of those, in each round.
const BLOCKS: usize = 7;

/// The methods of one layer on one device.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub conv: &'a Conv,
    pub precision: Precision,
    pub target: &'a Target,
}

impl Candidates<'_> {
    /// What runs until the layer has been tuned.
    pub fn by_rule(self) -> Method {
        Method::Direct(self.rule_tile())
    }

    pub fn first(self) -> Vec<Method> {
        let rule = self.rule_tile();
        let shapes = [(4, 2), (2, 4), (4, 4), (1, 2)];
        let others = shapes.map(|(rows, quads)| Tile { rows, quads, ..rule });
        let mut methods = self.tiles([rule].into_iter().chain(others));
        methods.extend(self.likeliest_blocks(|_| true));
        methods
    }

    /// Those that differ from `best` in a choice or two, and that have not been `tried`.
    pub fn near(self, best: Method, tried: &[Method]) -> Vec<Method> {
        match best {
            Method::Direct(tile) => {
                let mut methods = self.tiles(neighbours(tile));
                methods.retain(|method| !tried.contains(method));
                methods
            }
            Method::Matrix(best) => self.likeliest_blocks(|block| {
                differences(block, best) <= 2 && !tried.contains(&Method::Matrix(block))
            }),
        }
    }

    fn rule_tile(self) -> Tile {
        let target = Target { method: None, ..self.target.clone() };
        Tile::choose(self.conv, &target, Form::Specialised)
    }

    fn tiles(self, wishes: impl IntoIterator<Item = Tile>) -> Vec<Method> {
        let fitted = |tile: Tile| {
            let rows = evened(self.conv.output().h, tile.rows);
            Method::Direct(Tile { rows, ..tile }.fitted(self.conv, self.target, Form::Specialised))
        };
        distinct(wishes.into_iter().map(fitted))
    }

    fn likeliest_blocks(self, is_wanted: impl Fn(Block) -> bool) -> Vec<Method> {
        let Self { conv, precision, target } = self;
        let Some(matrices) = target.matrices else { return Vec::new() };
        let fitted = |block| Blocked::fitted(block, conv, precision, target);
        let whole: Vec<_> = blocks(conv.output().c, matrices.side).filter_map(fitted).collect();
        distinct(CORES.into_iter().flat_map(|cores| {
            let sensible = whole.iter().filter(|blocked| blocked.fits_in_registers());
            let split = sensible.flat_map(|it| [0, cores, 2 * cores].map(|n| it.split_for(n)));
            let mut split: Vec<_> = split.filter(|it| is_wanted(it.block)).collect();
            split.dedup_by_key(|it| it.block);
            split.sort_by_cached_key(|it| it.estimate(cores));
            split.into_iter().take(BLOCKS).map(|it| Method::Matrix(it.block))
        }))
    }
}

fn distinct(methods: impl Iterator<Item = Method>) -> Vec<Method> {
    let mut kept = Vec::new();
    for method in methods {
        if !kept.contains(&method) {
            kept.push(method);
        }
    }
    kept
}

/// Each with one number doubled or halved, or one way of working switched.
fn neighbours(tile: Tile) -> Vec<Tile> {
    let Tile { rows, quads, workgroup: [x, y], staged_slices, parts, depth } = tile;
    let mut tiles = vec![
        Tile { staged_slices: if staged_slices == 0 { depth.max(1) } else { 0 }, ..tile },
        Tile { depth: usize::from(depth == 0), ..tile },
    ];
    for change in [|count: usize| 2 * count, |count: usize| count.div_ceil(2)] {
        tiles.extend([
            Tile { rows: change(rows), ..tile },
            Tile { quads: change(quads), ..tile },
            Tile { workgroup: [change(x), y], ..tile },
            Tile { parts: change(parts), ..tile },
        ]);
    }
    tiles.retain(|Tile { rows, quads, workgroup: [x, y], parts, .. }| {
        rows * quads <= 32 && *quads <= 16 && *parts <= 64 && (32..=256).contains(&(x * y))
    });
    tiles
}

/// Every block of four, six or eight subgroups, for a layer with this many filters.
fn blocks(channels: usize, side: usize) -> impl Iterator<Item = Block> {
    let mut widths = [128, 64, 32, 16].map(|n| evened(channels, n).next_multiple_of(side)).to_vec();
    widths.dedup();
    let mut blocks = Vec::new();
    for subgroups in [1, 2, 4, 8].into_iter().flat_map(|x| [1, 2, 4, 8].map(|y| [x, y])) {
        for (groups, teams) in [1, 2, 4].into_iter().flat_map(|g| [1, 2, 3, 4, 8].map(|t| (g, t))) {
            let shape = Block { rows: 1, filters: 0, subgroups, groups, teams, depth: 1, parts: 1 };
            if [4, 6, 8].contains(&shape.subgroup_count()) {
                let widths = widths.iter().filter(|width| width.is_multiple_of(side * groups));
                blocks.extend(widths.map(|&filters| Block { filters, ..shape }));
            }
        }
    }
    (blocks.into_iter())
        .flat_map(|block| [1, 2, 4, 7].map(|rows| Block { rows, ..block }))
        .flat_map(|block| [1, 2, 3, 4].map(|depth| Block { depth, ..block }))
}

/// Parts do not count, since they follow from the rest.
fn differences(a: Block, b: Block) -> usize {
    let numbers = |Block { rows, filters, subgroups: [x, y], groups, teams, depth, .. }| {
        [rows, filters, x, y, groups, teams, depth]
    };
    numbers(a).into_iter().zip(numbers(b)).filter(|(a, b)| a != b).count()
}
