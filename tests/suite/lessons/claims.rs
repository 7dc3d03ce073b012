//! What a step says is so of the layer beside it, and what it asks is not given away.

use std::collections::{BTreeMap, BTreeSet};

use convscope::learn::figure::{Emphasis, Mark, Spot};
use convscope::learn::{self, Figure, Moment, Page, Place};
use convscope::math::conv::{Activation, Conv, Geometry, PadMode, Padding};
use convscope::math::reference;
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Bookmark, Changes, Layer, Weights};
use fastrand::Rng;
use regex_lite::Regex;

use super::{for_random_settings, noise, page, quick_steps, work};

/// How many products the reference makes for an output, with the padding's.
fn terms(conv: &Conv) -> usize {
    conv.weights().values().len() / conv.output().c
}

fn unread(conv: &Conv) -> usize {
    let mut read = BTreeSet::new();
    for at in (Shape { c: 1, ..conv.output() }).indices() {
        reference::conv_at(conv, at, |from| f32::from(read.insert((from.y, from.x))));
    }
    conv.input().area() - read.len()
}

/// The size that the forward convolution makes of `size`.
fn forward(conv: &Conv, [h, w]: [usize; 2]) -> Option<[usize; 2]> {
    let (y, x) = (conv.geometry().y(), conv.geometry().x());
    let out = Geometry::new(Shape::new(1, 1, h, w), y, x, PadMode::Zeros).ok()?.output(1);
    Some([out.h, out.w])
}

type Claim = (&'static str, fn(&Conv, &[usize]) -> bool);

/// Wordings, with `#` for their numbers, and what must then hold.
const CLAIMS: &[Claim] = &[
    ("add up the # products", |conv, n| n == [terms(conv)]),
    ("the same # weights", |conv, n| n == [terms(conv)]),
    ("all # products", |conv, n| n == [terms(conv)]),
    ("has # weights and makes # products", |conv, n| n == [terms(conv); 2]),
    ("products. That sum", |conv, _| conv.bias().values()[0] == 0.0),
    ("That sum is one pixel", |conv, _| conv.activation == Activation::None),
    ("flat ground adds nothing", |conv, _| {
        conv.weights().values()[..terms(conv)].iter().sum::<f32>().abs() < 1e-5
    }),
    ("drawn hollow here", |conv, _| {
        conv.geometry().y().pad != [0; 2] || conv.geometry().x().pad != [0; 2]
    }),
    ("# × # pixels give # × #", |conv, n| {
        n == [conv.input().h, conv.input().w, conv.output().h, conv.output().w]
    }),
    ("leaves # of its # places", |conv, n| {
        let [y, x] = [conv.geometry().y(), conv.geometry().x()]
            .map(|window| convscope::math::conv::AxisWindow { stride: 1, ..window });
        let every = Geometry::new(conv.input(), y, x, PadMode::Zeros).unwrap().output(1);
        n == [conv.output().area(), every.area()]
    }),
    ("No window covers # of", |conv, n| n == [unread(conv)]),
    ("every pixel is read", |conv, _| unread(conv) == 0),
    ("becomes # × #, a size that the convolution turns into # × #", |conv, n| {
        n[..2] == [conv.output().h, conv.output().w]
            && forward(conv, [n[0], n[1]]) == Some([n[2], n[3]])
    }),
    ("other sizes do too", |conv, _| {
        let (h, w) = (conv.output().h, conv.output().w);
        let near = [[h + 1, w], [h, w + 1], [h - 1, w], [h, w - 1]];
        near.iter().any(|&size| forward(conv, size) == Some([conv.input().h, conv.input().w]))
    }),
    ("four axes, # × # × # × #", |conv, n| {
        Shape::new(n[0], n[1], n[2], n[3]) == conv.weights().shape()
    }),
    ("# weights and # multiply-adds", |conv, n| {
        n == [conv.weights().values().len(), terms(conv) * conv.output().count()]
    }),
    ("reads only the # channels", |conv, n| {
        n == [conv.channels_of(0).len()] && n[0] < conv.input().c
    }),
    ("channels are never mixed", |conv, _| conv.channels_of(0).len() == 1),
    ("# windows of # numbers", |conv, n| {
        n == [conv.output().area(), conv.input().c * conv.weights().shape().area()]
    }),
    ("exactly one output", |conv, _| {
        conv.activation == Activation::None && conv.bias().values()[0] == 0.0
    }),
    ("Cut it every # numbers", |conv, n| n == [conv.output().w]),
    ("for each quad: # for these # channels", |conv, n| {
        n == [conv.input().c.div_ceil(4), conv.input().c]
    }),
    ("Here # are spare", |conv, n| n == [(4 - conv.input().c % 4) % 4 * conv.input().area()]),
];

#[test]
fn what_a_step_says_is_so_of_its_layer() {
    let patterns = CLAIMS.iter().map(|(words, _)| {
        Regex::new(&regex_lite::escape(words).replace(r"\#", "#").replace('#', r"(\d+)")).unwrap()
    });
    let (patterns, mut seen) = (Vec::from_iter(patterns), BTreeSet::new());
    let mut check = |place: &Place, worked: &learn::Worked| {
        let (figure, conv) =
            (worked.figure(&page(false), Moment::done(0), None), &worked.shown().conv);
        for (pattern, (words, holds)) in patterns.iter().zip(CLAIMS) {
            let Some(found) = pattern.captures(&figure.caption) else { continue };
            let numbers =
                found.iter().skip(1).map(|number| number.unwrap().as_str().parse().unwrap());
            let exercise = &worked.exercise;
            assert!(
                holds(conv, &Vec::from_iter(numbers)),
                "{place}: '{}' of {exercise:?}",
                &found[0]
            );
            seen.insert(*words);
        }
    };
    for_random_settings(4, |_| true, |_, place, worked| check(place, worked));
    for place in quick_steps() {
        check(&place, &work(&place, &Bookmark::default(), &noise(3, 30, 30)));
    }
    let unseen = Vec::from_iter(CLAIMS.iter().map(|claim| claim.0).filter(|it| !seen.contains(it)));
    assert!(unseen.is_empty(), "no step says {unseen:?}");
}

fn step(name: &str, step: usize) -> Place {
    Place { step, ..Place::named(name).unwrap() }
}

fn figure(place: &Place, changes: Changes, moment: Moment) -> Figure {
    let worked = work(place, &Bookmark { changes, ..Bookmark::default() }, &noise(3, 40, 40));
    worked.figure(&Page { asks: true, ..page(false) }, moment, None)
}

#[test]
fn maps_are_said_to_keep_their_resolution_only_if_they_do() {
    let caption = |pad| {
        figure(&step("dilation", 2), Changes { pad, ..Changes::default() }, Moment::done(0)).caption
    };
    assert!(caption(None).contains("These maps shrink"));
    assert!(caption(Some(Padding::Same)).contains("lose no resolution"));
}

#[test]
fn the_race_keeps_its_input_so_that_a_larger_filter_takes_more_memory() {
    let facts = |number| {
        let place = step("race", number);
        let worked = work(&place, &Bookmark::default(), &noise(3, 40, 40));
        let figure = worked.figure(&page(false), Moment::done(worked.beats() - 1), None);
        super::listings::assert_true(vec![super::listings::case(&worked, &figure)]);
        ["H", "W", "operations"].map(|name| figure.facts.number(name).unwrap())
    };
    let (small, large) = (facts(0), facts(1));
    assert!(small[..2] == large[..2] && large[2] > 2.0 * small[2], "{small:?}, then {large:?}");
}

#[test]
fn a_question_shows_the_bias_that_it_needs() {
    let asked =
        figure(&step("channels", 2), Changes::default(), Moment { beat: 1, phase: Moment::ASKED });
    assert!(
        asked.working.contains("map 1") && asked.working.contains("bias is −10"),
        "{}",
        asked.working
    );
    assert!(asked.cells.iter().any(|cell| (cell.spot, cell.value) == (Spot::Bias(1), Some(-10.0))));
}

/// Whether the answer is written outside the grids, or is the very number that is marked.
fn gives_away(figure: &Figure, answer: f32) -> bool {
    let number = Regex::new(r"−?\d+(\.\d+)?").unwrap();
    let is_answer = |text: &str| {
        text.replace('−', "-")
            .parse()
            .is_ok_and(|it: f32| (it - answer).abs() <= 0.006 * answer.abs())
    };
    let is_marked = figure.cells.iter().any(|cell| {
        cell.emphasis == Emphasis::Marked
            && cell.value == Some(answer)
            && !matches!(cell.spot, Spot::Sum(_))
    });
    is_marked
        || figure.marks.iter().any(|mark| match mark {
            Mark::Label { at, text, .. } if figure.cell_at(*at).is_none() => {
                // A bare small number is a ruler's.
                let text = text.to_string();
                (text.len() > 2 || answer > 40.0)
                    && number.find_iter(&text).any(|it| is_answer(it.as_str()))
            }
            _ => false,
        })
}

#[test]
fn no_question_shows_its_answer() {
    // A number can be in sight by chance, but not every time.
    let mut is_ever_hidden = BTreeMap::new();
    let mut ask = |rng: &mut Rng, place: &Place, worked: &learn::Worked| {
        for _ in 0..4 {
            let moment = Moment { beat: rng.usize(..worked.beats()), phase: Moment::ASKED };
            let figure = worked.figure(&Page { asks: true, ..page(false) }, moment, None);
            let Some(prompt) = &figure.prompt else { continue };
            assert!(!figure.code.contains("##"), "{place}");
            if prompt.answer != 0.0 {
                *is_ever_hidden.entry(place.to_string()).or_default() |=
                    !gives_away(&figure, prompt.answer);
            }
        }
    };
    for_random_settings(3, |_| true, &mut ask);
    for place in quick_steps() {
        ask(&mut Rng::with_seed(4), &place, &work(&place, &Bookmark::default(), &noise(3, 30, 30)));
    }
    assert!(is_ever_hidden.len() > 30);
    is_ever_hidden.retain(|_, is_hidden: &mut bool| !*is_hidden);
    assert!(is_ever_hidden.is_empty(), "{:?}", is_ever_hidden.keys());
}

#[test]
fn a_borrowed_layer_keeps_every_filter_and_bias_through_a_lesson() {
    let weights = Tensor::random(Shape::new(2, 1, 5, 5), 3);
    let layer = Layer {
        size: [5, 5],
        maps: 2,
        bias: vec![0.5, -7.0],
        weights: Weights::Custom(weights.clone().into()),
        ..Layer::default()
    };
    for name in ["sliding-window", "channels", "depthwise"] {
        let mut bookmark = Bookmark::default();
        step(name, 0).open(&mut bookmark);
        learn::borrow(&mut bookmark, &layer, 1);
        for place in step(name, 0).siblings() {
            place.open(&mut bookmark);
            let worked = work(&place, &bookmark, &noise(1, 4, 4));
            let conv = &worked.example.conv;
            assert_eq!(
                (&**conv.weights(), conv.bias().values()),
                (&weights, &layer.bias[..]),
                "{place}"
            );
            if place == step("sliding-window", 0) {
                let cells = worked.figure(&page(false), Moment::done(0), None).cells;
                let shown = cells.iter().filter(|cell| matches!(cell.spot, Spot::Weight { .. }));
                assert_eq!(
                    Vec::from_iter(shown.filter_map(|cell| cell.value)),
                    weights.plane(0, 0)
                );
            }
        }
    }
}

#[test]
fn an_answer_that_is_printed_in_full_must_be_exact() {
    let accepts = |answer, guess| {
        learn::figure::Prompt { question: String::new(), answer, is_of_the_step: false }
            .accepts(guess)
    };
    assert!(accepts(12.5, 12.5) && accepts(10.0 / 3.0, 3.3));
    assert!(!accepts(12.5, 12.25) && !accepts(100.0, 99.0));
}
