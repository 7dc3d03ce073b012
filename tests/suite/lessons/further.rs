//! The claims of the later lessons, against the reference and against calculus.

use std::collections::BTreeMap;

use convscope::learn::figure::Spot;
use convscope::learn::{Figure, Moment, Place, Worked};
use convscope::math::conv::Conv;
use convscope::math::reference;
use convscope::math::tensor::{Index, Tensor};
use convscope::model::filter::Preset;
use convscope::model::scene::{Bookmark, Changes, Weights};

use super::{for_random_settings, noise, page, work};

fn at_beat(worked: &Worked, beat: usize) -> Figure {
    worked.figure(&page(false), Moment::done(beat), None)
}

fn grid(figure: &Figure, name: &str) -> BTreeMap<(usize, usize), f32> {
    let cells = figure.cells.iter().filter_map(|cell| match cell.spot {
        Spot::Named { grid, y, x } if grid == name => Some(((y, x), cell.value?)),
        _ => None,
    });
    cells.collect()
}

fn step(name: &str, step: usize, changes: Changes) -> Worked {
    let place = Place { step, ..Place::named(name).unwrap() };
    work(&place, &Bookmark { changes, ..Bookmark::default() }, &noise(3, 40, 40))
}

#[track_caller]
fn assert_near(got: f32, wanted: f64, worked: &Worked) {
    let is_near = (f64::from(got) - wanted).abs() <= 1e-3 * wanted.abs().max(1.0);
    assert!(is_near, "{}: {got} is not {wanted} for {:?}", worked.place, worked.exercise);
}

#[test]
fn what_is_sent_back_is_the_slope_of_the_loss() {
    let loss = |conv: &Conv, input: &Tensor| {
        let outputs =
            conv.output().indices().map(|at| reference::conv_at(conv, at, |i| input[i]).value);
        outputs.map(|output| output * output / 2.0).sum::<f64>()
    };
    let mut checked = 0;
    let goes_back = |diagram| matches!(diagram, "big-transpose" | "col2im" | "filter-gradient");
    for_random_settings(4, goes_back, |_, place, worked| {
        let (conv, input) = (&worked.example.conv, &worked.example.input);
        let figure = at_beat(worked, worked.beats() - 1);
        let pixels = grid(&figure, "image")
            .into_iter()
            .map(|((y, x), slope)| (y * input.shape().w + x, slope));
        for (i, slope) in
            grid(&figure, "result").into_iter().map(|((_, i), slope)| (i, slope)).chain(pixels)
        {
            // The loss is quadratic, so a central difference is exact.
            let [above, below] = [1.0, -1.0].map(|by| {
                let (mut input, mut weights) = (input.clone(), Tensor::clone(conv.weights()));
                let is_of_filter = place.step().diagram.name == "filter-gradient";
                (if is_of_filter { &mut weights } else { &mut input }).values_mut()[i] += by;
                loss(&Conv::new(*conv.geometry(), weights, 1).unwrap(), &input)
            });
            assert_near(slope, (above - below) / 2.0, worked);
            checked += 1;
        }
    });
    assert!(checked > 100, "only {checked}");
}

#[test]
fn winograd_and_the_big_matrix_give_the_references_outputs() {
    let is_another_way = |diagram: &str| diagram.starts_with("winograd") || diagram == "big-matrix";
    for_random_settings(4, is_another_way, |rng, _, worked| {
        let (conv, input) = (&worked.example.conv, &worked.example.input);
        let figure = at_beat(worked, (rng.usize(..worked.beats()) | 3).min(worked.beats() - 1));
        let [top, left] =
            ["oy", "ox"].map(|name| figure.facts.number(name).unwrap_or(0.0) as usize);
        let tile = grid(&figure, "Y")
            .into_iter()
            .map(|((y, x), it)| (Index::new(0, 0, top + y, left + x), it));
        let rows =
            grid(&figure, "result").into_iter().map(|((_, i), it)| (conv.output().index(i), it));
        let made = Vec::from_iter(tile.chain(rows));
        assert!(!made.is_empty());
        for (at, value) in made {
            assert_near(value, reference::conv_at(conv, at, |i| input[i]).value, worked);
        }
    });
}

#[test]
fn an_output_moves_with_its_input_by_whole_strides() {
    let mut moved = 0;
    for_random_settings(
        4,
        |diagram| diagram.starts_with("shift"),
        |rng, _, worked| {
            let (beat, stride) =
                (rng.usize(..worked.beats()), worked.example.conv.geometry().x().stride);
            let figure = at_beat(worked, beat);
            assert_eq!(figure.working.contains("no multiple"), !(beat + 1).is_multiple_of(stride));
            let (before, after) = (grid(&figure, "before"), grid(&figure, "after"));
            for ((y, x), value) in
                before.into_iter().filter(|_| figure.working.contains("unchanged"))
            {
                if let Some(&there) = after.get(&(y, x + (beat + 1) / stride)) {
                    assert_near(there, value.into(), worked);
                    moved += 1;
                }
            }
        },
    );
    assert!(moved > 20, "only {moved}");
}

#[test]
fn the_filters_that_are_called_separable_are() {
    let presets = [Preset::Sobel, Preset::Box, Preset::Gaussian, Preset::Laplacian];
    for (preset, is_separable) in presets.into_iter().zip([true, true, true, false]) {
        let weights = Some(Weights::Preset(preset.into()));
        let worked = step("frequency", 0, Changes { weights, ..Changes::default() });
        let figure = at_beat(&worked, worked.beats() - 1);
        let output = reference::conv(&worked.example.conv, &worked.example.input);
        let agrees = grid(&figure, "down")
            .iter()
            .all(|(&(y, x), it)| (it - output[Index::new(0, 0, y, x)]).abs() < 1e-4);
        assert_eq!([agrees, figure.caption.contains("very same")], [is_separable; 2], "{preset}");
    }
}

#[test]
fn gains_aliases_and_stamps_are_the_textbook_ones() {
    let fact = |worked: &Worked, beat, name| at_beat(worked, beat).facts.number(name).unwrap();
    let laplacian = step("frequency", 2, Changes::default());
    assert_eq!(
        [0, 4, 8].map(|beat| fact(&laplacian, beat, "gain")),
        [0.0, 2.0, 4.0],
        "2 − 2 cos 2πf"
    );
    let halved = step("frequency", 3, Changes::default());
    assert_eq!([3, 5, 7].map(|beat| fact(&halved, beat, "seen")), [0.25, 0.125, 0.0]);
    for (size, stamps) in [(3, [1.0, 4.0]), (4, [4.0, 4.0])] {
        let worked = step("matrix", 5, Changes { size: Some([size; 2]), ..Changes::default() });
        assert_eq!(["least_stamps", "most_stamps"].map(|name| fact(&worked, 0, name)), stamps);
        assert_eq!(at_beat(&worked, 0).caption.contains("unevenly"), size == 3);
    }
}

#[test]
fn requests_are_those_that_the_shaders_text_gives() {
    let fact = |worked: &Worked, beat, name| at_beat(worked, beat).facts.number(name).unwrap();
    // A lane of implicit-gemm has 4 pixels, so it wants 4 bytes in 16. One of packed-conv wants a texel.
    let [apart, together] = [0, 1].map(|number| step("gpu-memory", number, Changes::default()));
    assert_eq!([fact(&apart, 0, "used"), fact(&together, 0, "used")], [25.0, 100.0]);
    // Each of 8 columns stages its cells 8 × 4 words after the one before.
    assert_eq!(fact(&step("gpu-memory", 2, Changes::default()), 0, "cycles"), 8.0);
    // 32 pixels and 32 maps by 8 terms; then 64 invocations read 4 + 4 of each term.
    let barriers = step("gpu-memory", 3, Changes::default());
    assert_eq!([0, 1].map(|beat| fact(&barriers, beat, "touches")), [512.0, 4096.0]);
    // Only 32 invocations read a cell of their own, and 8 their own 4 weights, in each of 8 terms.
    assert_eq!(fact(&barriers, 1, "foreign"), 4096.0 - 8.0 * (32.0 + 8.0 * 4.0));
}
