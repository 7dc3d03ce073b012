//! What the GPU measures and colours of a frame, against sorting and averaging on the CPU.

use std::ops::Range;
use std::sync::Arc;

use convscope::base::progress::Progress;
use convscope::compute::engine::{Ranges, RunMode, TileRequest, Value};
use convscope::compute::kernel::Target;
use convscope::draw::display::{Palette, Picture};
use convscope::draw::export::Canvas;
use convscope::math::tensor::{Index, Precision, Shape, Tensor, UNWRITTEN};
use convscope::model::evaluation::{Evaluator, Request, Scale, percentile_scales};
use convscope::model::scene::{Scene, View};
use egui::{Pos2, Rect, vec2};
use image::RgbaImage;

use crate::fixture::{both_engines, gpu, shader_engine};

/// For the shaders and for the CPU, each whole and in bands of a few rows.
fn uploads(tensor: &Tensor) -> Vec<Arc<Value>> {
    let (gpu, shape, mut values) = (gpu(), tensor.shape(), Vec::new());
    for engine in both_engines() {
        for max_binding in [engine.target.max_binding, 3 * 16 * shape.quads() * shape.w] {
            let (target, mut batch) =
                (Target { max_binding, ..engine.target.clone() }, gpu.batch());
            let frame = tensor.clone().into();
            values.push(Value::upload(&gpu, &mut batch, &frame, Precision::F32, &target).unwrap());
            batch.run().unwrap();
        }
    }
    values
}

#[test]
fn usual_ranges_leave_out_half_a_percent_at_each_end_however_far_the_outliers_are() {
    let mut tensor = Tensor::random(Shape::new(2, 5, 90, 100), 1);
    tensor.values_mut().iter_mut().for_each(|value| *value = 5.0 + value.powi(3));
    for (map, outlier) in [(1, 300.0), (2, 3e4), (3, f32::NAN), (4, f32::INFINITY)] {
        tensor[Index::new(1, map, 40, 7)] = outlier;
    }
    for value in uploads(&tensor) {
        for (map, scale) in percentile_scales(&gpu(), &value, 1).unwrap().into_iter().enumerate() {
            let mut sorted = tensor.plane(1, map).to_vec();
            sorted.retain(|value| value.is_finite());
            sorted.sort_by(f32::total_cmp);
            let tail = sorted.len() / 200;
            let (low, high) = (sorted[tail], sorted[sorted.len() - 1 - tail]);
            // Ends are the edges of bins, and at least eight bins lie between them.
            let bin = (high - low) / 6.0;
            assert!((low - bin..=low).contains(&scale.low), "{scale:?} for {low} to {high}");
            assert!((high..=high + bin).contains(&scale.high), "{scale:?} for {low} to {high}");
        }
    }
}

#[test]
fn summaries_and_histograms_count_every_finite_value() {
    let mut tensor = Tensor::random(Shape::new(1, 2, 30, 70), 3);
    tensor[Index::new(0, 1, 29, 69)] = f32::NEG_INFINITY;
    let finite: Vec<_> = tensor.plane(0, 1).iter().copied().filter(|v| v.is_finite()).collect();
    let [low, high] = [f32::min, f32::max].map(|pick| finite.iter().copied().reduce(pick).unwrap());
    let count = |range: Range<f32>| finite.iter().filter(|v| range.contains(v)).count() as u32;
    for value in uploads(&tensor) {
        let summary = value.summaries(&gpu(), 0).unwrap()[1];
        assert_eq!((summary.ends(), summary.odd), ([low, high], 1));
        assert!((summary.mean - finite.iter().sum::<f32>() / 2099.0).abs() < 1e-5);
        let whole = gpu().answer(|batch| {
            let (_, extremes) = value.summarise(batch, 0)?;
            value.histogram(batch, (0, 1), (&extremes, 1))
        });
        let whole = whole.unwrap();
        assert_eq!((whole.bins.iter().sum::<u32>(), whole.range), (2099, low..=high));
        let range = Ranges::OnHost(Arc::new([[0.0, 0.5]]));
        let part = gpu().answer(|batch| value.histogram(batch, (0, 1), (&range, 0))).unwrap();
        assert_eq!([part.below, part.above], [count(-1.0..0.0), count(0.5..1.0)]);
        let bins = (0..128).map(|bin| count(bin as f32 / 256.0..(bin + 1) as f32 / 256.0));
        assert_eq!(part.bins, bins.collect::<Vec<_>>());
    }
}

#[test]
fn the_shader_and_the_cpu_give_signs_and_marks_the_same_colours() {
    let mut tensor = Tensor::random(Shape::new(1, 3, 40, 50), 4);
    for (y, odd) in [(2, f32::NAN), (3, UNWRITTEN), (14, f32::INFINITY), (30, f32::NAN)] {
        (10..30).for_each(|x| tensor[Index::new(0, 1, y, x)] = odd);
    }
    let rgb = TileRequest::Rgb([0, 1, 2].map(|map| (map, [-1.0, 1.0])));
    let tiles = [Palette::tile(1, Scale::holding(-0.8, 0.8)), Palette::tile(2, Scale::UNIT), rgb];
    for size in [[100, 80], [23, 17]] {
        let pictures: Vec<_> = uploads(&tensor).iter().map(|it| drawn(it, &tiles, size)).collect();
        for other in &pictures[1..] {
            // A value on the edge between two of a ramp's colours may get either.
            assert!(pictures[0].iter().zip(other.iter()).all(|(a, b)| a.abs_diff(*b) <= 4));
        }
    }
}

/// The tiles side by side.
fn drawn(value: &Arc<Value>, tiles: &[TileRequest], [width, height]: [usize; 2]) -> RgbaImage {
    let mut canvas = Canvas::new(gpu(), egui::Theme::Dark);
    let (mut picture, shape) = (Picture::new(&canvas.screen), value.shape());
    let first = Rect::from_min_size(Pos2::ZERO, vec2(width as f32, height as f32));
    let places = (0..).map(|i| first.translate(vec2((i * width) as f32, 0.0)));
    let tiles: Vec<_> = places.zip(tiles.iter().copied()).collect();
    let region = Rect::from_min_size(Pos2::ZERO, vec2(shape.w as f32, shape.h as f32));
    let paint = |ui: &mut egui::Ui| {
        let palette = Palette::new(&View::default(), ui.ctx());
        picture.paint(ui.painter(), (value, 0), region, &tiles, &palette);
    };
    canvas.draw([tiles.len() * width, height], 1.0, paint).unwrap();
    canvas.read().unwrap()
}

#[test]
fn each_pixel_of_a_tile_is_the_average_of_the_values_under_it() {
    let mut tensor = Tensor::random(Shape::new(1, 6, 40, 50), 2);
    tensor.values_mut().iter_mut().for_each(|value| *value = value.abs());
    let maps = [[5; 3], [0; 3], [0; 3], [2; 3], [5; 3], [4, 1, 3]];
    let tiles = maps.map(|[r, g, b]| match r == g {
        true => Palette::grey_tile(r, Scale::UNIT),
        false => TileRequest::Rgb([r, g, b].map(|map| (map, [0.0, 1.0]))),
    });
    for value in uploads(&tensor) {
        for [width, height] in [[50, 40], [23, 17], [7, 3]] {
            for (x, y, pixel) in drawn(&value, &tiles, [width, height]).enumerate_pixels() {
                let (tile, x, y) = (x as usize / width, x as usize % width, y as usize);
                // On a grid as fine as both, every cell has one value and lies in one pixel.
                let cells =
                    (0..40 * 50).map(|i| ((y * 40 + i / 50) / height, (x * 50 + i % 50) / width));
                for (map, &got) in maps[tile].into_iter().zip(&pixel.0) {
                    let sum: f32 =
                        cells.clone().map(|(y, x)| tensor.plane(0, map)[y * 50 + x]).sum();
                    let wanted = 255.0 * sum / 2000.0;
                    assert!(
                        (f32::from(got) - wanted).abs() <= 1.0,
                        "{got} for {wanted} at {x}, {y} of tile {tile}, {width} wide"
                    );
                }
            }
        }
    }
}

#[test]
fn frames_that_overlap_each_keep_their_own_values_and_readings() {
    let mut evaluator = Evaluator::new(shader_engine(RunMode::Interactive));
    let view = View { pin: Some([3, 4]), ..View::default() };
    let request = |seed| {
        let frame = Tensor::random(Shape::new(1, 3, 20, 30), seed);
        Request::still(Scene::default(), frame.into(), &view)
    };
    let mut pending = evaluator.start(request(0), &Progress::default()).unwrap();
    for seed in 1..5 {
        let next = evaluator.start(request(seed), &Progress::default()).unwrap();
        let view_data = evaluator.finish(std::mem::replace(&mut pending, next)).unwrap();
        let input = Tensor::random(Shape::new(1, 3, 20, 30), seed - 1);
        let right = convscope::math::reference::node(&view_data.node().unwrap().op, &[&input]);
        for (map, summary) in view_data.maps.summaries.iter().enumerate() {
            let highest = right.plane(0, map).iter().copied().fold(f32::MIN, f32::max);
            assert!((summary.high - highest).abs() < 1e-4);
            assert!((view_data.responses[map] - right[Index::new(0, map, 3, 4)]).abs() < 1e-4);
        }
    }
}
