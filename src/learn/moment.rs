/// A point in a step's animation. Each beat first moves to its place, then sends its values on
/// their way, and then rests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub beat: usize,
    /// From 0 to 1.
    pub phase: f32,
}

impl Moment {
    /// When a beat is all but in place, and has given nothing away.
    pub const ASKED: f32 = 0.29;
    const POISED: f32 = 0.3;
    const LANDED: f32 = 0.85;

    /// At a whole `time`, that many beats are done.
    pub fn at(time: f32, beats: usize) -> Self {
        let time = time.max(0.0).min(beats as f32);
        let beat = (time.ceil() as usize).max(1) - 1;
        Self { beat, phase: time - beat as f32 }
    }

    pub fn done(beat: usize) -> Self {
        Self { beat, phase: 1.0 }
    }

    /// How far the move from the last beat's place has come.
    pub fn moved(self) -> f32 {
        ease(self.phase / Self::POISED)
    }

    /// How far the `order`th of `count` values has come.
    pub(super) fn flown(self, order: usize, count: usize) -> f32 {
        let spread = if count > 1 { 0.35 } else { 0.0 };
        let share = (self.phase - Self::POISED) / (Self::LANDED - Self::POISED);
        ease((share - spread * order as f32 / (count.max(2) - 1) as f32) / (1.0 - spread))
    }

    pub fn is_pending(self) -> bool {
        self.phase <= Self::POISED
    }

    pub fn is_done(self) -> bool {
        self.phase >= Self::LANDED
    }

    /// Whether the values of `beat` have arrived.
    pub(super) fn has_done(self, beat: usize) -> bool {
        beat < self.beat || (beat == self.beat && self.is_done())
    }

    pub fn previous(self) -> usize {
        self.beat.saturating_sub(1)
    }
}

fn ease(share: f32) -> f32 {
    let t = share.clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}
