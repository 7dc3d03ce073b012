//! The choices that make a tuned shader, as plain data.

use std::fmt;
use std::str::FromStr;

/// Each tuned shader comes in two forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The layer is a uniform, so one pipeline answers at once for any geometry.
    General,
    /// The layer is baked into the text: faster, but it must be compiled first.
    Specialised,
}

/// Which shader runs a convolution, and how its work is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Direct(Tile),
    Matrix(Block),
}

/// For `shaders/tuned/conv.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Output pixels, down one column, for each invocation.
    pub rows: usize,
    /// Output quads for each invocation.
    pub quads: usize,
    /// Invocations across columns and across channel tiles.
    pub workgroup: [usize; 2],
    /// Slices whose weights the workgroup holds at once; 0 reads them straight from the buffer.
    pub staged_slices: usize,
    /// Workgroups that each take a part of the sum.
    pub parts: usize,
    /// Slices whose taps are all written out in one step; 0 writes out one filter column.
    pub depth: usize,
}

/// For `shaders/tuned/matrix.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Output rows for each subgroup, each as wide as a matrix.
    pub rows: usize,
    /// Output channels for each workgroup.
    pub filters: usize,
    /// Across and down.
    pub subgroups: [usize; 2],
    /// Subgroups that share out the filters.
    pub groups: usize,
    /// Subgroups that share out each step of the sum.
    pub teams: usize,
    /// The matrices along the sum that each team takes in one step.
    pub depth: usize,
    /// Workgroups that each take a part of the sum.
    pub parts: usize,
}

impl Block {
    pub(super) fn subgroup_count(self) -> usize {
        self.subgroups[0] * self.subgroups[1] * self.groups * self.teams
    }
}

impl FromStr for Method {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let block = text.strip_prefix("matrix:");
        let numbers = block.unwrap_or(text).split(',').map(|number| number.parse().ok());
        let numbers: Vec<usize> = numbers.collect::<Option<_>>().unwrap_or_default();
        match *numbers {
            [
                rows @ 1..=32,
                quads @ 1..=16,
                x @ 1..=256,
                y @ 1..=16,
                staged_slices,
                parts @ 1..=256,
                depth,
            ] if block.is_none() => {
                let workgroup = [x, y];
                Ok(Self::Direct(Tile { rows, quads, workgroup, staged_slices, parts, depth }))
            }
            [
                rows @ 1..=8,
                filters @ 1..=128,
                x @ 1..=8,
                y @ 1..=8,
                groups @ 1..=8,
                teams @ 1..=8,
                depth @ 1..=16,
                parts @ 1..=256,
            ] if block.is_some() => {
                let subgroups = [x, y];
                Ok(Self::Matrix(Block { rows, filters, subgroups, groups, teams, depth, parts }))
            }
            _ => Err("expected ROWS,QUADS,X,Y,STAGED,PARTS,DEPTH or \
                 matrix:ROWS,FILTERS,X,Y,GROUPS,TEAMS,DEPTH,PARTS"),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Direct(tile) => {
                let Tile { rows, quads, workgroup: [x, y], staged_slices, parts, depth } = tile;
                write!(f, "{rows},{quads},{x},{y},{staged_slices},{parts},{depth}")
            }
            Self::Matrix(block) => {
                let Block { rows, filters, subgroups: [x, y], groups, teams, depth, parts } = block;
                write!(f, "matrix:{rows},{filters},{x},{y},{groups},{teams},{depth},{parts}")
            }
        }
    }
}
