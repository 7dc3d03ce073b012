//! Python runs the code beside each step, which must give the numbers of the figure.

use std::io::Write;
use std::process::{Command, Stdio};

use convscope::learn::figure::{Emphasis, Spot};
use convscope::learn::{Figure, Moment, Worked};
use convscope::math::tensor::Tensor;
use convscope::model::scene::Bookmark;
use serde_json::{Value, json};

use super::{for_random_settings, noise, page, quick_steps, work};

/// The names by which listings know the layer's sizes, and those of the figure's facts.
const SIZES: [(&str, &str); 17] = [
    ("H", "H"),
    ("W", "W"),
    ("C", "C"),
    ("O", "O"),
    ("OH", "OH"),
    ("OW", "OW"),
    ("KH", "KH"),
    ("KW", "KW"),
    ("groups", "groups"),
    ("stride_y", "sy"),
    ("stride_x", "sx"),
    ("dilation_y", "dy"),
    ("dilation_x", "dx"),
    ("top", "top"),
    ("left", "left"),
    ("bottom", "bottom"),
    ("right", "right"),
];

pub(super) fn case(worked: &Worked, figure: &Figure) -> Value {
    let (example, fact) = (worked.shown(), |name| figure.facts.number(name).unwrap_or(0.0) as i64);
    let array = |tensor: &Tensor| {
        let shape = tensor.shape();
        json!({ "shape": [shape.n, shape.c, shape.h, shape.w], "values": tensor.values() })
    };
    let cells = figure.cells.iter().filter_map(|cell| {
        let (name, key) = match cell.spot {
            Spot::Output(at) => ("output", vec![at.c, at.y, at.x]),
            Spot::Patch { row, column } => ("matrix", vec![row, column]),
            Spot::Weight { map, column } => ("weights", vec![column, map]),
            Spot::Named { grid, y, x } => (grid, vec![y, x]),
            _ => return None,
        };
        Some(json!([name, key, cell.value?, cell.emphasis == Emphasis::Marked]))
    });
    json!({
        "name": format!("{} with {:?}", worked.place, worked.exercise.setting),
        "code": figure.code,
        "sizes": serde_json::Map::from_iter(SIZES.map(|(name, own)| (name.into(), fact(own).into()))),
        "focus": [fact("o"), fact("oy"), fact("ox")],
        "pad_mode": example.conv.geometry().pad_mode().to_string(),
        "finished": figure.facts.text("finished"),
        "is_of_one_invocation": worked.place.step().diagram.name == "workgroups",
        "input": array(&example.input),
        "filters": array(example.conv.weights()),
        "bias": example.conv.bias().values(),
        "cells": Vec::from_iter(cells),
    })
}

#[track_caller]
pub(super) fn assert_true(cases: Vec<Value>) {
    let mut python = Command::new("python3")
        .arg("tests/suite/lessons/run_listings.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("python3 runs the listings");
    python.stdin.take().unwrap().write_all(Value::from(cases).to_string().as_bytes()).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn every_listing_runs_and_gives_the_numbers_of_its_figure() {
    let mut cases = Vec::new();
    let mut add = |worked: &Worked, beat| {
        cases.push(case(worked, &worked.figure(&page(false), Moment::done(beat), None)));
    };
    for_random_settings(3, |_| true, |rng, _, worked| add(worked, rng.usize(..worked.beats())));
    for place in quick_steps() {
        let worked = work(&place, &Bookmark::default(), &noise(3, 20, 20));
        add(&worked, worked.beats() / 2);
        add(&worked, worked.beats() - 1);
    }
    for kernel in ["implicit-gemm", "im2col-rows", "im2col-tiled"] {
        let mut bookmark = Bookmark::default();
        bookmark.changes.kernel = Some(kernel.parse().unwrap());
        for place in quick_steps().filter(|place| place.lesson.name == "packing").take(5) {
            add(&work(&place, &bookmark, &noise(3, 20, 20)), 1);
        }
    }
    assert_true(cases);
}

#[test]
#[should_panic = "name 'total' is not defined"]
fn a_listing_that_never_starts_its_sum_is_found() {
    let worked = work(&quick_steps().next().unwrap(), &Bookmark::default(), &noise(1, 6, 6));
    let mut figure = worked.figure(&page(false), Moment::done(0), None);
    figure.code = figure.code.replace(" total = 0\n", "");
    assert_true(vec![case(&worked, &figure)]);
}
