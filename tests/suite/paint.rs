//! Paint on the input.

use convscope::math::tensor::{Frame, Rgb8, Shape, Tensor};
use convscope::model::scene::{Scene, SceneFile, Stroke};
use convscope::source::Source;
use fastrand::Rng;

use crate::cli::convscope;
use crate::networks::arrays_in;

/// From a point to the nearest of a line between two others.
fn distance(point: [f32; 2], from: [f32; 2], to: [f32; 2]) -> f32 {
    let [point, from, to] = [point, from, to].map(egui::Vec2::from);
    let along = (point - from).dot(to - from) / (to - from).length_sq().max(1e-9);
    (from + along.clamp(0.0, 1.0) * (to - from) - point).length()
}

#[test]
fn a_stroke_hides_just_the_pixels_within_its_radius() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..200 {
        let shape = Shape::new(1, 3, rng.usize(1..40), rng.usize(1..40));
        // Round numbers make level, upright and repeated points.
        let step = rng.choice([1, 250]).unwrap();
        let count = rng.usize(1..5);
        let points = (0..count).map(|_| [(); 2].map(|()| rng.u16(..1200) / step * step)).collect();
        let stroke = Stroke { radius: rng.u16(..300), points };
        let pixels = |share: u16, len: usize| f32::from(share) / 1000.0 * len as f32;
        let path: Vec<_> =
            stroke.points.iter().map(|&[y, x]| [pixels(y, shape.h), pixels(x, shape.w)]).collect();
        let radius = pixels(stroke.radius, shape.h.min(shape.w));

        let scene = Scene { hidden: vec![stroke], ..Scene::default() };
        let white = Tensor::filled(shape, 1.0);
        let frames = [Frame::from(Rgb8::of(&white, 0)), white.into()];
        let [bytes, floats] = frames.map(|frame| scene.painted(frame).into_tensor());
        assert_eq!(bytes, floats);
        for at in shape.indices() {
            let middle = [at.y as f32 + 0.5, at.x as f32 + 0.5];
            let distances =
                (0..count).map(|i| distance(middle, path[i.saturating_sub(1)], path[i]));
            let beyond = distances.fold(f32::MAX, f32::min) - radius;
            let right = if beyond < 0.0 { 128.0 / 255.0 } else { 1.0 };
            assert!(floats[at] == right || beyond.abs() < 1e-3, "{at} of {:?}", scene.hidden);
        }
    }
}

#[test]
fn run_paints_every_picture_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let pictures = folder.path().join("pictures");
    std::fs::create_dir(&pictures).unwrap();
    for name in ["a.png", "b.png"] {
        image::GrayImage::from_pixel(8, 8, [255].into()).save(pictures.join(name)).unwrap();
    }
    let mut scene = Scene::of(Source::File(pictures));
    scene.layers[0].bypassed = true;
    scene.hidden = vec![Stroke { radius: 500, points: vec![[0, 0], [0, 1000]] }];
    let file = SceneFile { scene, ..SceneFile::default() };
    file.write(&folder.path().join("top.convscope")).unwrap();
    convscope(folder.path(), "run top.convscope -o out.npz").succeeds();
    let picture: Vec<f32> = [[128.0 / 255.0; 32], [1.0; 32]].concat();
    assert_eq!(arrays_in(&folder.path().join("out.npz"))["layer 1"].1, picture.repeat(2));
}

#[test]
fn a_folders_arrays_are_painted_zero_and_top_sees_the_paint() {
    let folder = tempfile::tempdir().unwrap();
    let arrays = folder.path().join("arrays");
    std::fs::create_dir(&arrays).unwrap();
    std::fs::write(arrays.join("a.csv"), "9,9\n-1,-2").unwrap();
    let mut scene = Scene::of(Source::File(arrays));
    scene.layers[0].bypassed = true;
    let upper_row = vec![Stroke { radius: 500, points: vec![[0, 0], [0, 1000]] }];
    for (hidden, best) in [(Vec::new(), 9.0), (upper_row, 0.0)] {
        let file = SceneFile { scene: Scene { hidden, ..scene.clone() }, ..SceneFile::default() };
        file.write(&folder.path().join("s.convscope")).unwrap();
        let line = convscope(folder.path(), "top s.convscope --json").succeeds();
        assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap()["value"], best);
    }
}

#[test]
fn a_scene_with_too_much_paint_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let points = "[1, 1], ".repeat(Stroke::MAX_POINTS + 1);
    let text =
        format!("version = 2\nsource.sample = 'cat'\n[[hidden]]\nradius = 9\npoints = [{points}]");
    std::fs::write(folder.path().join("much.convscope"), text).unwrap();
    convscope(folder.path(), "run much.convscope -o out.npy").refuses_for("at most 4096 points");
}
