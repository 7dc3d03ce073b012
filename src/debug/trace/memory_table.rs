//! Memory use as `convscope trace --memory` prints it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{LineUse, MemoryUse};
use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Access, BANKS, SECTOR_BYTES, SUBGROUP_LANES};

#[derive(Serialize)]
struct Row<'a> {
    pass: usize,
    #[serde(flatten)]
    line: &'a SourceLine,
    access: Access,
    name: &'a str,
    requests: usize,
    /// Of one request, on average.
    sectors: Option<f64>,
    share_used: Option<f64>,
    is_broadcast: bool,
    bank_conflict: Option<f64>,
    times_touched: f64,
}

impl<'a> Row<'a> {
    fn of(LineUse { pass, line, usage, .. }: &'a LineUse) -> Self {
        Self {
            pass: *pass,
            line,
            access: usage.access,
            name: usage.name(),
            requests: usage.requests,
            sectors: usage.share_used().map(|_| usage.sectors as f64 / usage.requests as f64),
            share_used: usage.share_used(),
            is_broadcast: usage.is_broadcast(),
            bank_conflict: usage.bank_conflict(),
            times_touched: usage.times_touched(),
        }
    }

    const HEADINGS: [&'static str; 7] =
        ["line", "access", "requests", "sectors", "used", "conflict", "touches"];

    fn cells(&self) -> [String; 7] {
        [
            self.line.to_string(),
            format!("{} {}", self.access, self.name),
            self.requests.to_string(),
            self.sectors.map(|sectors| format!("{sectors:.1}")).unwrap_or_default(),
            match self.share_used {
                Some(_) if self.is_broadcast => "broadcast".into(),
                Some(share) => format!("{:.0}%", 100.0 * share),
                None => String::new(),
            },
            self.bank_conflict.map(|conflict| format!("{conflict:.1}×")).unwrap_or_default(),
            format!("{:.1}", self.times_touched),
        ]
    }
}

impl Serialize for LineUse {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Row::of(self).serialize(serializer)
    }
}

impl fmt::Display for MemoryUse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = vec![Row::HEADINGS.map(String::from)];
        rows.extend(self.lines.iter().map(|line| Row::of(line).cells()));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: [usize; 7] = std::array::from_fn(|column| width(column).unwrap_or(0));
        for [line, access, figures @ ..] in &rows {
            write!(f, "{line:0$}  {access:1$}", widths[0], widths[1])?;
            for (figure, width) in figures.iter().zip(&widths[2..]) {
                write!(f, "  {figure:>width$}")?;
            }
            writeln!(f)?;
        }
        write!(
            f,
            "\nA request is {SUBGROUP_LANES} lanes running one access, with no cache. It fetches sectors of {SECTOR_BYTES} bytes, and uses some\n\
             of them, or has a conflict among {BANKS} banks (1× is none). Touches are per byte."
        )?;
        if !self.is_complete {
            f.write_str("\nOnly some workgroups were counted.")?;
        }
        Ok(())
    }
}
