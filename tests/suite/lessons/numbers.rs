use std::collections::BTreeSet;

use convscope::learn::figure::{Cell, Emphasis, Spot};
use convscope::learn::{Figure, Moment, Place};
use convscope::math::conv::{Activation, Conv, Direction};
use convscope::math::reference;
use convscope::math::tensor::{Index, Tensor};
use convscope::model::scene::{Bookmark, Changes};
use fastrand::Rng;

use super::{for_random_settings, noise, page, random_bookmark, work};

/// The inputs that the reference reads for one output.
fn reads(conv: &Conv, at: Index) -> BTreeSet<Index> {
    let mut read = BTreeSet::new();
    reference::conv_at(conv, at, |index| f32::from(read.insert(index)));
    read
}

/// The input that the reference copies into a cell of the matrix.
fn origin(conv: &Conv, row: usize, column: usize) -> Option<Index> {
    let (width, mut origin) = (conv.output().w, None);
    reference::patch_at(
        conv.geometry(),
        Index::new(0, column, row / width, row % width),
        |index| f32::from(origin.replace(index).is_some()),
    );
    origin
}

/// The pixel that stands at a cell of the padded input.
fn pixel(conv: &Conv, cell: &Cell) -> Option<Index> {
    let Spot::Input { c, y, x } = cell.spot else { return None };
    let (mode, shape) = (conv.geometry().pad_mode(), conv.input());
    Some(Index::new(0, c, mode.source(y, shape.h)?, mode.source(x, shape.w)?))
}

fn expected(conv: &Conv, input: &Tensor, cell: &Cell) -> Option<f64> {
    let value = |at: Option<Index>| at.map_or(0.0, |at| input[at].into());
    Some(match cell.spot {
        Spot::Input { .. } => value(pixel(conv, cell)),
        Spot::Patch { row, column } => value(origin(conv, row, column)),
        Spot::Output(at) => reference::conv_at(conv, at, |i| input[i]).value,
        Spot::Sum(at) => {
            reference::conv_at(&conv.clone().with_activation(Activation::None), at, |i| input[i])
                .value
        }
        Spot::Weight { map, column } => {
            let shape = conv.weights().shape();
            let (c, ky, kx) =
                (column / shape.area(), column % shape.area() / shape.w, column % shape.w);
            conv.weights()[Index::new(map, c % shape.c, ky, kx)].into()
        }
        Spot::Bias(map) => conv.bias().values()[map].into(),
        // The step's code checks the named ones.
        Spot::Named { .. } | Spot::Deep { .. } | Spot::Source | Spot::Matrix { .. } => return None,
    })
}

fn marked_output(figure: &Figure) -> Option<Index> {
    figure.cells.iter().find_map(|cell| match cell.spot {
        Spot::Output(at) if cell.emphasis == Emphasis::Marked => Some(at),
        _ => None,
    })
}

#[test]
fn every_number_in_every_step_is_the_references() {
    let mut checked = 0;
    for_random_settings(
        6,
        |diagram| !matches!(diagram, "whole" | "picture" | "thinned"),
        |rng, place, worked| {
            let (conv, input) = (&worked.example.conv, &worked.example.input);
            let mut pointer = None;
            for _ in 0..6 {
                let moment = Moment {
                    beat: rng.usize(..worked.beats()),
                    phase: rng.choice([0.1, 0.6, 1.0, 1.0]).unwrap(),
                };
                let figure = worked.figure(&page(false), moment, pointer);
                for cell in &figure.cells {
                    let Some((got, exact)) = cell.value.zip(expected(conv, input, cell)) else {
                        continue;
                    };
                    assert!(
                        (f64::from(got) - exact).abs() <= 1e-4 * exact.abs().max(1.0),
                        "{place}: {cell:?} is not {exact} for {:?}",
                        worked.exercise
                    );
                    checked += 1;
                }
                pointer = rng.choice(&figure.cells).map(|cell| cell.spot).filter(|_| rng.bool());
            }
        },
    );
    assert!(checked > 50_000, "only {checked} numbers were in sight");
}

#[test]
fn the_lit_pixels_are_those_that_the_reference_reads() {
    let has_window = |diagram| matches!(diagram, "products" | "slide" | "channels" | "spread");
    let mut lit = 0;
    for_random_settings(8, has_window, |rng, place, worked| {
        let conv = &worked.example.conv;
        let moment = Moment::done(rng.usize(..worked.beats()));
        let plain = worked.figure(&page(false), moment, None);
        let outputs: Vec<_> = plain
            .cells
            .iter()
            .map(|cell| cell.spot)
            .filter(|spot| matches!(spot, Spot::Output(_)))
            .collect();
        let pointed = worked.figure(&page(false), moment, rng.choice(outputs));
        for figure in [plain, pointed] {
            let Some(at) = marked_output(&figure) else { continue };
            let read = reads(conv, at);
            let cells = || figure.cells.iter().filter_map(|cell| Some((pixel(conv, cell)?, cell)));
            let shown: BTreeSet<_> = cells()
                .filter(|(_, cell)| cell.emphasis >= Emphasis::Lit)
                .map(|(at, _)| at)
                .collect();
            assert!(shown.is_subset(&read), "{place}: {shown:?} for {at} of {:?}", worked.exercise);
            // Of a board that shows a part, a pixel may be in sight only as its own mirror image.
            let is_integer = !figure.text().contains("part of")
                || conv.geometry().direction() == Direction::Transposed;
            let missing =
                cells().find(|(at, _)| is_integer && read.contains(at) && !shown.contains(at));
            assert_eq!(missing, None, "{place} at {at} of {:?}", worked.exercise);
            lit += shown.len();
        }
    });
    assert!(lit > 1000, "only {lit} pixels were lit");
}

#[test]
fn pointing_at_a_pixel_or_at_a_copy_marks_all_its_copies_and_readers() {
    let mut marked = 0;
    for_random_settings(
        10,
        |diagram| matches!(diagram, "unroll" | "copies" | "product"),
        |rng, place, worked| {
            let (conv, moment) = (&worked.example.conv, Moment::done(rng.usize(..worked.beats())));
            let source = |cell: &Cell| match cell.spot {
                Spot::Patch { row, column } => origin(conv, row, column),
                _ => pixel(conv, cell),
            };
            let plain = worked.figure(&page(false), moment, None);
            let pixels: Vec<_> = plain.cells.iter().filter(|cell| source(cell).is_some()).collect();
            for pointed in (0..4).filter_map(|_| rng.choice(&pixels)) {
                let figure = worked.figure(&page(false), moment, Some(pointed.spot));
                for cell in &figure.cells {
                    let is_right = match cell.spot {
                        Spot::Input { .. } | Spot::Patch { .. } => {
                            (cell.emphasis == Emphasis::Marked) == (source(cell) == source(pointed))
                        }
                        Spot::Output(at) if cell.emphasis != Emphasis::Marked => {
                            (cell.emphasis == Emphasis::Lit)
                                == reads(conv, at).contains(&source(pointed).unwrap())
                        }
                        _ => true,
                    };
                    assert!(
                        is_right,
                        "{place}: {cell:?} when pointing at {pointed:?} of {:?}",
                        worked.exercise
                    );
                    marked += usize::from(cell.emphasis == Emphasis::Marked);
                }
            }
        },
    );
    assert!(marked > 400, "only {marked} cells were marked");
}

#[test]
fn a_question_hides_its_cell_and_its_answer_is_the_references() {
    let asks_for_an_output =
        |diagram| matches!(diagram, "slide" | "channels" | "activation" | "product" | "fold");
    for_random_settings(3, asks_for_an_output, |rng, place, worked| {
        let moment = Moment { beat: rng.usize(..worked.beats()), phase: Moment::ASKED };
        let figure = worked.figure(&page(false), moment, None);
        let (at, Some(prompt)) = (marked_output(&figure).unwrap(), &figure.prompt) else { return };
        let exact =
            reference::conv_at(&worked.example.conv, at, |i| worked.example.input[i]).value as f32;
        assert!(
            prompt.accepts(exact) && !prompt.accepts(1.1 * exact + exact.signum()),
            "{place}: {prompt:?} is not {exact}"
        );
        assert!(
            figure.cells.iter().any(|cell| cell.spot == Spot::Output(at) && cell.value.is_none())
                && figure.working.is_empty(),
            "{place}"
        );
    });
}

fn answer(name: &str, step: usize, changes: Changes, beat: usize) -> f32 {
    let place = Place { step, ..Place::named(name).unwrap() };
    let worked = work(&place, &Bookmark { changes, ..Bookmark::default() }, &noise(3, 40, 40));
    worked.figure(&page(false), Moment::done(beat), None).prompt.unwrap().answer
}

#[test]
fn answers_that_are_counts_are_the_textbook_ones() {
    let none = Changes::default;
    let strided =
        Changes { patch: Some([9, 12]), size: Some([2, 4]), stride: Some([1, 3]), ..none() };
    assert_eq!(answer("padding-stride", 2, strided, 0), 4.0, "⌊(12 + 2 − 4) / 3⌋ + 1");
    assert_eq!([0, 1, 2].map(|beat| answer("dilation", 1, none(), beat)), [3.0, 5.0, 7.0]);
    assert_eq!(answer("dilation", 2, none(), 2), 15.0, "dilations of 1, 2 and 4");
    assert_eq!(
        answer("dilation", 1, Changes { stride: Some([2, 2]), ..none() }, 2),
        15.0,
        "three strides of 2"
    );
    assert_eq!(
        [0, 1, 2, 3, 4].map(|beat| answer("depthwise", 4, none(), beat)),
        [576.0, 288.0, 72.0, 64.0, 136.0]
    );
    assert_eq!(
        [0, 1, 14].map(|pixel| answer("im2col", 1, none(), pixel)),
        [1.0, 2.0, 9.0],
        "copies"
    );
    assert_eq!(answer("packing", 0, none(), 5), 21.0, "(y·W + x)·4 + c at (1, 1, 1)");
    let outputs = [("packing", 4), ("packing", 5), ("implicit-gemm", 1)]
        .map(|(name, step)| answer(name, step, none(), 0));
    assert_eq!(outputs, [64.0, 512.0, 512.0], "8×2×4, 16×8×4, and 16×4×8");
}

#[test]
fn the_closest_view_of_the_whole_matrix_is_the_references_and_pans_by_rows() {
    let (mut rng, place) = (
        Rng::with_seed(2),
        Place::all().find(|place| place.step().diagram.name == "whole").unwrap(),
    );
    let frame = noise(3, 61, 47);
    for _ in 0..12 {
        let mut bookmark = random_bookmark(&mut rng);
        (bookmark.cut.column, bookmark.cut.centre) =
            (rng.usize(..20), [0.2 + 0.6 * rng.f32(), rng.f32()]);
        let first_row = |bookmark: &Bookmark| {
            let worked = work(&place, bookmark, &frame);
            let geometry = worked.exercise.setting.layer.geometry(frame.shape()).unwrap();
            let matrix =
                reference::op(&convscope::math::op::Op::Patches(geometry), &frame.to_tensor());
            let figure = worked.figure(&page(false), Moment::done(worked.beats() - 1), None);
            let rows = figure.cells.iter().filter_map(|cell| {
                let Spot::Patch { row, column } = cell.spot else { return None };
                assert_eq!(cell.value, Some(matrix.plane(0, column)[row]), "{cell:?}");
                Some(row)
            });
            (rows.min().unwrap(), worked)
        };
        let (before, worked) = first_row(&bookmark);
        worked.pan(&mut bookmark.cut, [5, 0]);
        assert_eq!(first_row(&bookmark).0, before + 5);
    }
}

#[test]
fn changes_last_through_a_lesson_until_a_step_is_about_them() {
    let (mut bookmark, padding) = (Bookmark::default(), Place::named("padding-stride").unwrap());
    padding.open(&mut bookmark);
    bookmark.changes = Changes { size: Some([2, 4]), stride: Some([3, 3]), ..Changes::default() };
    padding.moved(1).unwrap().open(&mut bookmark);
    assert_eq!(bookmark.changes, Changes { size: Some([2, 4]), ..Changes::default() });
    Place::named("im2col").unwrap().open(&mut bookmark);
    assert_eq!(bookmark.changes, Changes::default());
}
