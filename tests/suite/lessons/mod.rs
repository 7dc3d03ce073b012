//! Lessons: their numbers against the reference, their pages against real fonts, and their files.

mod claims;
mod command;
mod files;
mod further;
mod inputs;
mod listings;
mod numbers;
mod pages;

use convscope::compute::engine::{Engine, RunMode};
use convscope::learn::{Page, Place, Worked};
use convscope::math::conv::{Activation, PadMode, Padding};
use convscope::math::tensor::{Frame, Precision, Shape, Tensor};
use convscope::model::scene::{Bookmark, Changes};
use fastrand::Rng;
use strum::VariantArray;

use crate::fixture::gpu;

fn page(large_type: bool) -> Page {
    Page::new(egui::Theme::Dark, large_type)
}

fn noise(channels: usize, height: usize, width: usize) -> Frame {
    Tensor::random(Shape::new(1, channels, height, width), 5).map(f32::abs).into()
}

#[track_caller]
fn work(place: &Place, bookmark: &Bookmark, frame: &Frame) -> Worked {
    let exercise = place.exercise(bookmark, Precision::F32, frame.shape());
    Worked::new(&mut Engine::new(gpu(), RunMode::Once), place, exercise, frame)
        .unwrap_or_else(|error| panic!("{place} with {:?}: {error}", bookmark.changes))
}

/// The race has a test of its own: it takes a second each time.
fn quick_steps() -> impl Iterator<Item = Place> {
    Place::all().filter(|place| place.step().diagram.name != "race")
}

fn random_bookmark(rng: &mut Rng) -> Bookmark {
    let mut pair = |low: usize, high: usize| Some([(); 2].map(|()| rng.usize(low..=high)));
    let (patch, size, stride, dilation) = (pair(1, 9), pair(1, 4), pair(1, 3), pair(1, 3));
    let changes = Changes {
        patch,
        size,
        stride,
        dilation,
        channels: rng.choice([None, None, Some(1), Some(2), Some(6)]).unwrap(),
        maps: rng.choice([None, Some(1), Some(3), Some(6)]).unwrap(),
        groups: rng.choice([None, None, Some(2)]).unwrap(),
        pad: Some(if rng.u8(..4) == 0 {
            Padding::Same
        } else {
            Padding::Sides([(); 4].map(|()| rng.usize(..3)))
        }),
        pad_mode: rng.choice(PadMode::VARIANTS).copied(),
        bias: rng.bool().then(|| vec![1.5]),
        activation: rng.choice(Activation::ALL).filter(|_| rng.bool()),
        ..Changes::default()
    };
    let mut bookmark = Bookmark { changes, ..Bookmark::default() };
    (bookmark.cut.exact, bookmark.cut.centre) = (rng.bool(), [rng.f32(), rng.f32()]);
    bookmark
}

/// Runs `check` on each step that `wanted` takes, under several random settings.
fn for_random_settings(
    rounds: usize,
    wanted: impl Fn(&'static str) -> bool,
    mut check: impl FnMut(&mut Rng, &Place, &Worked),
) {
    let mut rng = Rng::with_seed(1);
    for place in quick_steps().filter(|place| wanted(place.step().diagram.name)) {
        for _ in 0..rounds {
            let frame = noise(rng.choice([1, 3]).unwrap(), rng.usize(1..24), rng.usize(1..24));
            let worked = work(&place, &random_bookmark(&mut rng), &frame);
            check(&mut rng, &place, &worked);
        }
    }
}
