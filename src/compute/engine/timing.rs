//! Times a job's kernels. `docs/performance.md` has the method.

use std::time::{Duration, Instant};

use super::{Engine, EngineError, Job, RunMode, Snapshot};

/// Once a layer has taken this long, compiling included, no further samples are started.
const TIME_FOR_A_LAYER: Duration = Duration::from_millis(1500);
/// An idle GPU lowers its clocks, so samples are long and only their later half counts.
const TIME_TO_SAMPLE: Duration = Duration::from_millis(500);
const TIME_FOR_A_SAMPLE: Duration = Duration::from_millis(10);

impl Engine {
    /// The median time of a job's kernels after a warm-up, and the results of the last run timed.
    pub fn time(&mut self, job: &Job) -> Result<(Duration, Snapshot), EngineError> {
        self.time_within(job, TIME_TO_SAMPLE)
    }

    /// The same, starting no further samples once `allowance` is spent.
    pub fn time_within(
        &mut self,
        job: &Job,
        allowance: Duration,
    ) -> Result<(Duration, Snapshot), EngineError> {
        let start = Instant::now();
        let mut sample = |repeats| {
            let usual = std::mem::replace(&mut self.run_mode, RunMode::Benchmark { repeats });
            let snapshot = self.run(job);
            self.run_mode = usual;
            let snapshot = snapshot?;
            let time: Duration = snapshot.outputs.iter().filter_map(|output| output.time).sum();
            Ok::<_, EngineError>((time, snapshot))
        };
        let (first, mut snapshot) = sample(1)?;
        let (mut times, warming, mut length) = (vec![first], Instant::now(), TIME_FOR_A_SAMPLE);
        // A slow layer runs again only within the allowance, and one too slow for that counts its first run.
        let has_time = |last: Duration, count| {
            last < TIME_FOR_A_SAMPLE
                || start.elapsed() + last < TIME_FOR_A_LAYER
                || (count == 1 && last < TIME_FOR_A_LAYER)
        };
        while let Some(&last) = times
            .last()
            .filter(|&&last| warming.elapsed() < allowance && has_time(last, times.len()))
        {
            let began = Instant::now();
            // A time of zero is a timestamp that failed, and tells nothing of how many runs are safe.
            let fitting = if last.is_zero() { 1.0 } else { length.div_duration_f64(last) };
            let repeats = (fitting as usize).clamp(1, 500);
            let time;
            (time, snapshot) = sample(repeats)?;
            // Keep the GPU busy for most of the time, however long the CPU takes between samples.
            let between = began.elapsed().saturating_sub(time * repeats as u32);
            length = (8 * between).clamp(TIME_FOR_A_SAMPLE, TIME_TO_SAMPLE / 6);
            times.push(time);
        }
        let settled = times.len() / 2;
        let times = &mut times[settled..];
        times.sort();
        Ok((times[times.len() / 2], snapshot))
    }
}
