//! Brings HDR video down to an ordinary screen, as players do. It is done here because many builds
//! of ffmpeg have no filter for it.
//!
//! Signals become light by ITU-R BT.2100. Light of 203 nits, which BT.2408 calls white, becomes 1,
//! and BT.2390's curve bends the highlights to fit under that.

use rayon::prelude::*;

const WHITE_NITS: f32 = 203.0;
/// The screen that HLG is graded for, and the usual one for PQ.
const USUAL_PEAK_NITS: f32 = 1000.0;
const PQ_PEAK_NITS: f32 = 10_000.0;
/// BT.2020's shares of red, green and blue in brightness.
const LUMA: [f32; 3] = [0.2627, 0.6780, 0.0593];
/// BT.1886: what ordinary video is made for.
const GAMMA: f32 = 2.4;

#[derive(Clone, Copy)]
pub(super) struct Hdr {
    pub transfer: Transfer,
    pub primaries: Primaries,
}

#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Hlg,
    /// With the brightest light that the file admits to.
    Pq {
        peak_nits: Option<f32>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Primaries {
    Bt709,
    DisplayP3,
    Bt2020,
}

pub(super) struct ToneMap {
    /// From a signal to light, in which 1 is the peak.
    light: Curve,
    /// HLG's contrast: a gain, by the pixel's brightness.
    contrast: Curve,
    to_bt709: [[f32; 3]; 3],
    /// The gain that fits a pixel to the screen, by its largest colour.
    fit: Curve,
    signal: Curve,
}

impl ToneMap {
    pub(super) fn new(Hdr { transfer, primaries }: Hdr) -> Self {
        let (peak, light, contrast) = match transfer {
            Transfer::Hlg => {
                (USUAL_PEAK_NITS, Curve::of(hlg_light), Curve::of(|luma| luma.powf(0.2)))
            }
            Transfer::Pq { peak_nits } => {
                let peak = peak_nits.unwrap_or(USUAL_PEAK_NITS).clamp(WHITE_NITS, PQ_PEAK_NITS);
                (peak, Curve::of(|signal| (pq_nits(signal) / peak).min(1.0)), Curve::of(|_| 1.0))
            }
        };
        let to_bt709 = match primaries {
            Primaries::Bt709 => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
            Primaries::DisplayP3 => {
                [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0982]]
            }
            Primaries::Bt2020 => {
                [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]]
            }
        };
        let fit = Curve::of(|light| {
            let light = light.max(1e-9);
            bent(light * peak, peak) / WHITE_NITS / light
        });
        Self { light, contrast, to_bt709, fit, signal: Curve::of(|light| light.powf(1.0 / GAMMA)) }
    }

    /// `planes` holds Y, Cb and Cr at full size, in 16 bits, limited range and BT.2020's matrix.
    pub(super) fn apply(&self, planes: &[[u8; 2]], rgb: &mut [[u8; 3]]) {
        let area = rgb.len();
        rgb.par_iter_mut().enumerate().with_min_len(4096).for_each(|(pixel, rgb)| {
            let level =
                |plane: usize| f32::from(u16::from_le_bytes(planes[plane * area + pixel])) / 256.0;
            let luma = (level(0) - 16.0) / 219.0;
            let blue = luma + (level(1) - 128.0) / 112.0 * (1.0 - LUMA[2]);
            let red = luma + (level(2) - 128.0) / 112.0 * (1.0 - LUMA[0]);
            let green = (luma - LUMA[0] * red - LUMA[2] * blue) / LUMA[1];
            *rgb = self.colour([red, green, blue]);
        });
    }

    fn colour(&self, signals: [f32; 3]) -> [u8; 3] {
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let light = signals.map(|signal| self.light.at(signal));
        let contrast = self.contrast.at(dot(LUMA, light));
        let light = self.to_bt709.map(|row| dot(row, light) * contrast);
        // One gain for all three keeps the hue. A vivid colour can pass the peak in BT.709.
        let largest = light[0].max(light[1]).max(light[2]);
        let gain = self.fit.at(largest) / largest.max(1.0);
        light.map(|light| (self.signal.at(light * gain) * 255.0 + 0.5) as u8)
    }
}

/// A function of 0 to 1 as a table, with finer steps in the dark.
struct Curve(Vec<f32>);

impl Curve {
    const STEPS: u16 = 1 << 14;

    fn of(function: impl Fn(f32) -> f32) -> Self {
        let input = |step| (f32::from(step) / f32::from(Self::STEPS)).powi(2);
        Self((0..=Self::STEPS).map(|step| function(input(step))).collect())
    }

    fn at(&self, input: f32) -> f32 {
        self.0[(input.clamp(0.0, 1.0).sqrt() * f32::from(Self::STEPS) + 0.5) as usize]
    }
}

fn hlg_light(signal: f32) -> f32 {
    const A: f32 = 0.178_832_77;
    const B: f32 = 0.284_668_92;
    const C: f32 = 0.559_910_7;
    if signal <= 0.5 { signal * signal / 3.0 } else { (((signal - C) / A).exp() + B) / 12.0 }
}

const PQ_M1: f32 = 2610.0 / 16384.0;
const PQ_M2: f32 = 2523.0 / 32.0;
const PQ_C1: f32 = 3424.0 / 4096.0;
const PQ_C2: f32 = 2413.0 / 128.0;
const PQ_C3: f32 = 2392.0 / 128.0;

fn pq_nits(signal: f32) -> f32 {
    let root = signal.powf(1.0 / PQ_M2);
    PQ_PEAK_NITS * ((root - PQ_C1).max(0.0) / (PQ_C2 - PQ_C3 * root)).powf(1.0 / PQ_M1)
}

fn pq_signal(nits: f32) -> f32 {
    let power = (nits / PQ_PEAK_NITS).powf(PQ_M1);
    ((PQ_C1 + PQ_C2 * power) / (1.0 + PQ_C3 * power)).powf(PQ_M2)
}

/// Light is left alone up to a knee, and from there a spline brings `peak` down to white.
fn bent(nits: f32, peak: f32) -> f32 {
    let [signal, white, top] = [nits, WHITE_NITS, peak].map(pq_signal);
    let knee = 1.5 * white - 0.5 * top;
    if signal <= knee || top <= white {
        return nits;
    }
    // With this knee, the standard's Hermite spline comes to a plain cubic.
    let rest = (top - signal) / (top - knee);
    pq_nits(white - (white - knee) * rest.powi(3))
}
