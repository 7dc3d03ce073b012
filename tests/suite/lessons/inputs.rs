//! A step shows the user's input as it is, or says what it has done to it.

use convscope::learn::figure::Spot;
use convscope::learn::{Moment, Place};
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Bookmark, Changes, Numbers};

use super::{noise, page, quick_steps, work};

fn counting(channels: usize, height: usize, width: usize) -> Tensor {
    let shape = Shape::new(1, channels, height, width);
    Tensor::from_fn(shape, |at| 0.25 * shape.offset(at) as f32 - 1.0)
}

fn steps_on_the_source() -> impl Iterator<Item = Place> {
    let is_of_waves = |place: &Place| ["response", "alias"].contains(&place.step().diagram.name);
    quick_steps().filter(move |place| place.input().is_none() && !is_of_waves(place))
}

/// The step's input, and what its figure says of that.
fn shown(place: &Place, bookmark: &Bookmark, source: &Tensor) -> (Tensor, String) {
    let worked = work(place, bookmark, &source.clone().into());
    let figure = worked.figure(&page(false), Moment::done(0), None);
    assert!(figure.text().contains(&figure.origin), "{place} does not draw it");
    (worked.example.input, figure.origin)
}

#[test]
fn no_step_cuts_a_small_input_or_alters_it_in_silence() {
    for source in [counting(3, 5, 5), counting(1, 1, 10), counting(1, 12, 12), counting(2, 7, 1)] {
        let own = source.shape();
        for place in steps_on_the_source().filter(|place| !place.step().diagram.is_one_row) {
            let (input, origin) = shown(&place, &Bookmark::default(), &source);
            let shape = input.shape();
            let label = format!("{place} on {own}: {shape}, '{origin}'");
            assert!(!origin.contains("of the source"), "{label}");
            if place.step().diagram.name == "whole" {
                assert_eq!(origin, "", "{label}");
                continue;
            }
            assert_eq!(origin.is_empty(), input == source, "{label}");
            assert_eq!(origin.contains("channels"), shape.c != own.c, "{label}");
            // Only a stack of layers, or a filter that cannot shrink, needs more pixels than there are.
            let is_resized = (shape.h, shape.w) != (own.h, own.w);
            assert_eq!(origin.contains("repeated"), is_resized, "{label}");
            let may_grow = ["field", "doubling-field", "flipped", "winograd", "banks", "barriers"];
            assert!(!is_resized || may_grow.contains(&place.step().diagram.name), "{label}");
        }
    }
}

#[test]
fn im2col_keeps_every_row_and_a_signal_stays_one_row() {
    let step = |step| Place { step, ..Place::named("im2col").unwrap() };
    for (place, source) in [(step(5), counting(3, 5, 5)), (step(0), counting(1, 1, 10))] {
        assert_eq!(shown(&place, &Bookmark::default(), &source), (source, String::new()));
    }
    let worked = work(&step(0), &Bookmark::default(), &counting(1, 1, 10).into());
    assert_eq!(worked.example.output.shape(), Shape::new(1, 2, 1, 8));
}

#[test]
fn every_step_says_what_it_takes_of_a_large_source() {
    let source = noise(3, 300, 200).to_tensor();
    for place in steps_on_the_source() {
        let (input, origin) = shown(&place, &Bookmark::default(), &source);
        let Shape { h, w, .. } = input.shape();
        match place.step().diagram.name {
            "whole" => assert_eq!(origin, ""),
            "picture" | "thinned" => {
                assert!(origin.contains("the source’s 300 × 200, shrunk to 150 × 100"), "{origin}")
            }
            _ => assert!(
                origin.contains(&format!("{h} × {w} of the source’s 300 × 200"))
                    && origin.ends_with("stretched to 0–9"),
                "{place}: {origin}"
            ),
        }
    }
}

#[test]
fn the_learners_own_patch_filter_and_drawing_are_accounted_for() {
    let place = Place::named("sliding-window").unwrap();
    let with = |changes| Bookmark { changes, ..Bookmark::default() };
    let patch = with(Changes { patch: Some([4, 4]), ..Changes::default() });
    assert_eq!(shown(&place, &patch, &counting(1, 5, 5)).1, "Input: 4 × 4 of the source’s 5 × 5");
    let filter = with(Changes { size: Some([3, 3]), ..Changes::default() });
    let origin = shown(&place, &filter, &counting(1, 1, 10)).1;
    assert_eq!(origin, "Input: the source’s 1 × 10, repeated to fill 3 × 10");

    let mut drawing = Bookmark::default();
    drawing.cut.drawn = true;
    drawing.cut.set_digit(0, 5, 5, 7);
    assert_eq!(shown(&place, &drawing, &counting(1, 5, 5)).1, "");
    drawing.cut.set_digit(0, 6, 0, 7);
    assert!(shown(&place, &drawing, &counting(1, 5, 5)).1.contains("of the drawing"));
}

#[test]
fn tiny_values_are_written_out_and_a_sum_that_cancels_is_zero() {
    let place = Place { step: 1, ..Place::named("sliding-window").unwrap() };
    let working = |source: Tensor| {
        let worked = work(&place, &Bookmark::default(), &source.into());
        worked.figure(&page(false), Moment::done(0), None).working
    };
    let shape = Shape::new(1, 1, 3, 3);
    // Sobel's filter gives 8 times the slope.
    let ramp = working(Tensor::from_fn(shape, |at| 1e-7 * at.x as f32));
    assert!(ramp.ends_with("= 8e−7"), "{ramp}");
    let values = [0.1, 0.0, 0.3, 0.3, 0.0, 0.1, 0.2, 0.0, 0.4];
    let cancelled = working(Tensor::new(shape, values.into()));
    assert!(cancelled.ends_with("= 0"), "{cancelled}");
}

#[test]
fn a_filter_that_has_shrunk_to_a_signal_stays_so_once_a_weight_is_typed() {
    let (place, signal) = (Place::named("sliding-window").unwrap(), counting(1, 1, 10).into());
    let mut bookmark = Bookmark::default();
    let spot = Spot::Weight { map: 0, column: 1 };
    work(&place, &bookmark, &signal).put(&mut bookmark, spot, Numbers::one(7.0)).unwrap();
    let conv = work(&place, &bookmark, &signal).example.conv;
    assert_eq!((conv.output(), conv.weights().values()[1]), (Shape::new(1, 1, 1, 8), 7.0));
}
