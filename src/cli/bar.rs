//! Progress on standard error: a bar on a terminal, and a line for each quarter anywhere else.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::base::progress::{Progress, Status};

const CELLS: usize = 28;
const REDRAWN_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Bar {
    is_terminal: bool,
    began: Instant,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    at: Option<Instant>,
    quarter: usize,
    /// Of the line that the next one overwrites.
    letters: usize,
}

impl Bar {
    pub(super) fn new() -> Self {
        let is_terminal = std::io::stderr().is_terminal();
        Self { is_terminal, began: Instant::now(), shown: Mutex::default() }
    }

    pub(super) fn progress(&self) -> Progress<'_> {
        Progress::watched(|status| {
            self.show(status);
            true
        })
    }

    /// Prints a line above the bar.
    pub(super) fn tell(&self, note: String) {
        let mut shown = self.shown.lock().unwrap();
        erase(&mut shown);
        eprintln!("{note}");
    }

    fn show(&self, Status { stage, done }: &Status) {
        // Work on one picture is over too soon to follow.
        let Some(done) = done.filter(|_| !stage.is_empty() && !stage.ends_with(" of 1")) else {
            return;
        };
        let (mut shown, quarter) = (self.shown.lock().unwrap(), (done * 4.0) as usize);
        let is_new = std::mem::replace(&mut shown.quarter, quarter) != quarter;
        let is_due = self.is_terminal && shown.at.is_none_or(|at| at.elapsed() > REDRAWN_AFTER);
        if !is_new && !is_due {
            return;
        }
        let (percent, spent) = ((done * 100.0) as u32, self.began.elapsed().as_secs_f32());
        let time = match done {
            1.0.. => format!(" in {spent:.1} s"),
            _ if spent > 1.0 && done > 0.0 => format!(", {:.0} s left", spent / done - spent),
            _ => String::new(),
        };
        if !self.is_terminal {
            return eprintln!("{percent}%: {stage}{time}");
        }
        let full = ((done * CELLS as f32) as usize).min(CELLS);
        let cells = "█".repeat(full) + &"░".repeat(CELLS - full);
        let line = format!("{cells} {percent:>3}%  {stage}{time}");
        erase(&mut shown);
        if done >= 1.0 {
            eprintln!("{line}");
        } else {
            eprint!("{line}");
            shown.letters = line.chars().count();
        }
        shown.at = Some(Instant::now());
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Ok(shown) = self.shown.get_mut() {
            erase(shown);
        }
    }
}

fn erase(shown: &mut Shown) {
    if shown.letters > 0 {
        eprint!("\r{}\r", " ".repeat(std::mem::take(&mut shown.letters)));
    }
}
