/// The values at the two ends of a colour ramp. One that reaches below zero is centred on zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub low: f32,
    pub high: f32,
    /// The ends are black and white, in either theme and with any colour map.
    pub is_photo: bool,
}

impl Scale {
    pub const UNIT: Self = Self { low: 0.0, high: 1.0, is_photo: false };

    pub fn photo(black: f32, white: f32) -> Self {
        Self { low: black, high: white, is_photo: true }
    }

    /// The smallest scale that holds `low..=high`.
    pub fn holding(low: f32, high: f32) -> Self {
        if low < 0.0 {
            let reach = high.max(-low);
            Self { low: -reach, high: reach, is_photo: false }
        } else if low < high {
            Self { low, high, is_photo: false }
        } else {
            // A flat map: show it against zero.
            Self { low: 0.0, high: if high > 0.0 { high } else { 1.0 }, is_photo: false }
        }
    }

    pub fn is_signed(self) -> bool {
        self.low < 0.0
    }

    pub fn joined(self, other: Self) -> Self {
        let joined = Self::holding(self.low.min(other.low), self.high.max(other.high));
        Self { is_photo: self.is_photo && other.is_photo, ..joined }
    }

    /// One frame's move towards `target`. It widens faster than it narrows, ignores a wobble,
    /// and once signed stays so, so that video does not flicker.
    pub fn glided(self, target: Self) -> Self {
        if target.is_photo != self.is_photo {
            return target;
        }
        if target.is_signed() && !self.is_signed() {
            return self.joined(target);
        }
        let wobble = 0.05 * (self.high - self.low);
        let glide = |from: f32, to: f32, widens: bool| match () {
            () if (to - from).abs() <= wobble => from,
            () => from + (to - from) * if widens { 0.2 } else { 0.04 },
        };
        let high = glide(self.high, target.high, target.high > self.high);
        let low = if self.is_signed() {
            -high
        } else {
            glide(self.low, target.low, target.low < self.low)
        };
        Self { is_photo: self.is_photo, ..Self::holding(low, high) }
    }

    /// Where `value` lies between the ends, from 0 to 1.
    pub fn share(self, value: f32) -> f32 {
        ((value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)).clamp(0.0, 1.0)
    }

    /// Whether values from `low` to `high` reach past its low end, and past its high end.
    pub fn clips(self, [low, high]: [f32; 2]) -> [bool; 2] {
        [low < self.low, high > self.high]
    }

    pub fn ends(self) -> [f32; 2] {
        [self.low, self.high]
    }
}

/// The least range that holds all of `ranges`, if there are any.
pub fn hull(ranges: impl IntoIterator<Item = [f32; 2]>) -> Option<[f32; 2]> {
    ranges.into_iter().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_does_not_move_a_scale_and_a_real_change_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let start = Scale::holding(-1.0, 2.0);
        let noisy = (0..100).fold(start, |scale, _| {
            scale.glided(Scale::holding(rng.f32() - 0.5, 1.95 + 0.1 * rng.f32()))
        });
        assert_eq!(noisy, start);
        let changed = (0..30).fold(start, |scale, _| scale.glided(Scale::holding(-1.0, 10.0)));
        assert!(changed.high > 9.0 && changed.low == -changed.high);
    }
}
