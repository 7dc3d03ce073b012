//! Best patches, synthesis and components. `tests/networks/make_likes.py` writes the right answers.

use std::path::Path;

use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, RunMode};
use convscope::draw::export;
use convscope::explain::likes::{Best, Glance, Recipe, Scan, Synthesis};
use convscope::math::tensor::{Frame, Index, Precision, Rgb8, Shape, Tensor};
use convscope::model::import::{ModelSource, Normalize};
use convscope::model::scene::{NetworkChoice, Scene};
use convscope::source::{Fit, Source};
use serde_json::Value;

use crate::cli::convscope;
use crate::fixture::{both_engines, data, gpu};
use crate::networks::{arrays_in, assert_close};

const NET: &str = "--net DATA/likes/model.onnx --normalize unit";
const FRAME: Shape = Shape { n: 1, c: 3, h: 48, w: 48 };
const DEAD: usize = 3;

pub fn answer(name: &str) -> Vec<f32> {
    arrays_in(&data("likes/answers.npz")).remove(name).expect(name).1
}

pub fn scene(source: &Path) -> Scene {
    let mut scene = Scene::of(Source::File(std::path::absolute(source).unwrap()));
    let mut choice = NetworkChoice::new(ModelSource::at(data("likes/model.onnx")));
    choice.intake.normalize = Some(Normalize::Unit);
    scene.set_network(choice);
    scene
}

pub fn layer(name: &str) -> usize {
    scene(&data("likes/photos")).lower(FRAME).unwrap().network.find(name).unwrap()
}

fn copy_of_the_photos(folder: &Path) -> std::path::PathBuf {
    let photos = folder.join("photos");
    std::fs::create_dir(&photos).unwrap();
    for name in (0..12).map(|number| format!("{number}.png")) {
        std::fs::copy(data("likes/photos").join(&name), photos.join(name)).unwrap();
    }
    photos
}

/// Also gives whether the pictures were run, and not found in the cache.
fn scan(scene: &Scene, layer: usize, cache: &Path) -> (Best, bool) {
    let (scan, mut ran) =
        (Scan { scene, layer, most_hits: 9, gpu: gpu(), cache: cache.into() }, false);
    (scan.run(&Progress::default(), |_| ran = true).unwrap(), ran)
}

#[test]
fn top_ranks_a_folder_as_pytorch_does_wherever_the_channels_lie() {
    let folder = tempfile::tempdir().unwrap();
    let [values, files, places] = ["values", "ranking", "places"].map(answer);
    for layer in ["block", "last"] {
        let command = format!("top DATA/likes/photos {NET} --layer {layer} --json -o sheet.png");
        let outcome = convscope(folder.path(), &command);
        assert!(outcome.stderr.contains("dead on all 12 pictures: map 3"), "{}", outcome.stderr);
        let printed = outcome.succeeds();
        let lines: Vec<Value> =
            printed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        let got: Vec<_> = lines.iter().map(|line| line["value"].as_f64().unwrap() as f32).collect();
        assert_close(&got, &values, 1e-5, layer);
        for (i, line) in lines.iter().enumerate() {
            let (file, place) = (format!("{}.png", files[i]), places[i] as usize);
            let right = serde_json::json!({
                "map": i / 9, "file": file, "value": line["value"], "y": place / 24, "x": place % 24
            });
            assert_eq!(*line, right);
        }
        assert!(image::open(folder.path().join("sheet.png")).unwrap().width() > 480);
    }
    let one = convscope(folder.path(), &format!("top DATA/likes/photos {NET} --map 4 --count 2"));
    assert_eq!(one.succeeds().lines().count(), 3, "a heading and two rows");
}

#[test]
fn the_commands_name_what_they_refuse() {
    let folder = tempfile::tempdir().unwrap();
    copy_of_the_photos(folder.path());
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    for (command, cause) in [
        ("top photos --map 6", "there is no map 6"),
        ("top photos -o photos/3.png", "overwrite an input"),
        ("top photos -o sheet.jpg", "must be a .png"),
        ("top photos --count 99999", "at most 1024"),
        ("top empty", "empty"),
        ("synthesize --layer blok -o x.png", "block"),
        ("synthesize --picture 5000 -o x.png", "at most 1024"),
    ] {
        convscope(folder.path(), &format!("{command} {NET}")).refuses_for(cause);
    }
}

#[test]
fn a_patch_is_the_receptive_field_of_its_hit() {
    let cache = tempfile::tempdir().unwrap();
    let (best, _) = scan(&scene(&data("likes/photos")), layer("stem"), cache.path());
    for hit in best.hits.iter().flatten().filter(|hit| hit.value > 0.0) {
        // The stem is 7×7, with a stride of 2 and a padding of 3.
        let [top, left] = hit.at.map(|at| (2 * at as u32).saturating_sub(3).min(48 - 7));
        let photo = image::open(data("likes/photos").join(&*hit.file)).unwrap();
        assert_eq!(
            hit.patch.as_ref().unwrap().bytes,
            photo.crop_imm(left, top, 7, 7).to_rgb8().into_raw()
        );
    }
    assert_eq!(best.hits.iter().flatten().count(), 8 * 9);
}

#[test]
fn a_scan_is_kept_until_anything_that_it_depends_on_changes() {
    let folder = tempfile::tempdir().unwrap();
    let (photos, block) = (copy_of_the_photos(folder.path()), layer("block"));
    let (own, run) = (scene(&photos), |scene: &Scene| scan(scene, block, folder.path()));
    let (first, ran) = run(&own);
    assert!(ran && first.is_dead(DEAD) && !first.is_dead(0));
    assert_eq!(run(&own), (first.clone(), false));

    let stem = own.lower(FRAME).unwrap().network.layers[layer("stem")].name.clone();
    let changes: [&dyn Fn(&mut NetworkChoice); 3] = [
        &|choice| choice.intake.normalize = Some(Normalize::Imagenet),
        &|choice| (choice.intake.fit, choice.intake.crop) = (Some(Fit::Crop), Some(0.5)),
        &|choice| choice.edit(&stem, |edit| edit.silenced.extend(0..4)),
    ];
    for change in changes {
        let mut changed = own.clone();
        change(changed.network.as_mut().unwrap());
        assert_ne!(run(&changed).0, first);
    }
    let strongest = photos.join(&*first.hits[0][0].file);
    std::fs::remove_file(&strongest).unwrap();
    assert_eq!(run(&own).0.hits[0][0].file, first.hits[0][1].file);
    std::fs::write(&strongest, "not a picture").unwrap();
    let (damaged, _) = run(&own);
    assert_eq!((damaged.pictures, damaged.skipped), (11, 1));
}

#[test]
fn a_stopped_scan_is_not_kept() {
    let (cache, scene) = (tempfile::tempdir().unwrap(), &scene(&data("likes/photos")));
    let (layer, progress) = (layer("block"), Progress::watched(|it| it.done < Some(0.5)));
    let stopped = Scan { scene, layer, most_hits: 9, gpu: gpu(), cache: cache.path().into() };
    assert!(stopped.run(&progress, |_| {}).is_err());
    let (best, ran) = scan(scene, layer, cache.path());
    assert!(ran && best.pictures == 12);
}

#[test]
fn a_linear_filter_looks_for_its_own_pattern() {
    let folder = tempfile::tempdir().unwrap();
    let weights = Tensor::random(Shape::new(3, 3, 5, 7), 1);
    export::tensor(&folder.path().join("w.npy"), &weights).unwrap();
    // The bias keeps the ReLU shut at first, and the last weights are far too small to square.
    export::tensor(&folder.path().join("tiny.npy"), &weights.clone().map(|it| it * 1e-24)).unwrap();
    for flags in ["w.npy", "w.npy --stride 2 --pad 3 --bias -9 --activation relu", "tiny.npy"] {
        let command = format!("synthesize --weights {flags} --map 2 -o x.png");
        convscope(folder.path(), &command).succeeds();
        let picture = image::open(folder.path().join("x.png")).unwrap().to_rgb8();
        assert_eq!(picture.dimensions(), (7, 5));
        let logit = |at: Index| {
            let byte = f32::from(picture[(at.x as u32, at.y as u32)][at.c]);
            (byte / (255.0 - byte)).ln()
        };
        let got = Tensor::from_fn(Shape::new(1, 3, 5, 7), logit).into_values();
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let own = &weights.values()[2 * 105..];
        let cosine = dot(&got, own) / (dot(&got, &got) * dot(own, own)).sqrt();
        assert!(cosine > 0.999, "{flags}: {cosine}");
    }
}

fn synthesised(engine: Engine, scene: &Scene, seed: u64, maps: &[usize]) -> Vec<Rgb8> {
    let recipe = Recipe { steps: 40, seed, size: None };
    let mut synthesis = Synthesis::new(engine, scene, FRAME, layer("block"), recipe).unwrap();
    synthesis.run(maps, &Progress::default(), || false, drop).unwrap()
}

#[test]
fn a_deep_map_answers_its_own_picture_most_and_more_than_a_photo() {
    let own = scene(&data("likes/photos"));
    let half = Scene { precision: Precision::F16, ..own.clone() };
    let [shaders, native] = both_engines();
    for (engine, scene) in
        [(shaders, &own), (native, &own), (Engine::new(gpu(), RunMode::Once), &half)]
    {
        let maps = [0, 1, 4, 5];
        let pictures = synthesised(engine, scene, 0, &maps);
        assert_eq!((pictures[0].width, pictures[0].height), (19, 19), "its receptive field");
        let network = own.lower_at_any_size(Shape::new(1, 3, 19, 19)).unwrap().network;
        let graph = network.graph_of(layer("block")).unwrap();
        let run = |it: Rgb8| graph.reference(Frame::from(it).into_tensor(), &Progress::default());
        let results: Vec<_> = pictures.into_iter().map(|picture| run(picture).unwrap()).collect();
        for (n, map) in maps.into_iter().enumerate() {
            let sum = |image: usize| results[image].plane(0, map).iter().sum::<f32>();
            assert!((0..4).all(|other| other == n || sum(n) > sum(other)), "map {map}");
            let in_a_photo = answer("maps")[576 * map..][..576].iter().sum::<f32>() / 576.0;
            assert!(sum(n) / 100.0 > in_a_photo, "map {map}: the mean of its 10×10");
        }
    }
}

#[test]
fn a_picture_depends_on_the_seed_and_not_on_its_batch() {
    let scene = scene(&data("likes/photos"));
    let make =
        |seed, maps| synthesised(Engine::new(gpu(), RunMode::Once), &scene, seed, maps).pop();
    let distance =
        |a: &Rgb8, b: Rgb8| a.bytes.iter().zip(b.bytes).map(|(a, b)| a.abs_diff(b)).max();
    let alone = make(7, &[4]).unwrap();
    assert!(distance(&alone, make(7, &[0, 2, 4]).unwrap()) <= Some(2));
    assert!(distance(&alone, make(8, &[4]).unwrap()) > Some(10));
}

#[test]
fn the_main_components_are_those_of_numpys_svd() {
    let glance = Glance::new(Tensor::new(Shape::new(1, 6, 24, 24), answer("maps")), None);
    assert_close(&glance.components.concat(), &answer("components"), 1e-3, "components");
    assert_close(&glance.shares, &answer("shares"), 1e-4, "shares");
    for (i, score) in answer("scores").into_iter().enumerate() {
        let right = (255.0 * (0.5 + score / 4.0)).clamp(0.0, 255.0);
        assert!((f32::from(glance.picture.bytes[i % 576 * 3 + i / 576]) - right).abs() < 1.0);
    }
    assert_eq!(glance.order.last(), Some(&DEAD));
}

/// Waves along a row, each with its size, frequency and phase.
fn waves(maps: &[(f32, f32, f32)]) -> Tensor {
    Tensor::from_fn(Shape::new(1, maps.len(), 1, 64), |at| {
        let (size, frequency, phase) = maps[at.c];
        size * (std::f32::consts::TAU * frequency * at.x as f32 / 64.0 + phase).cos()
    })
}

#[test]
fn maps_are_ordered_by_how_they_correlate_whatever_their_size() {
    let phases = [3, 0, 5, 1, 6, 4, 2];
    let maps = phases.map(|phase| (1.0 + phase as f32 % 3.0 * 9.0, 2.0, 0.3 * phase as f32));
    let glance = Glance::new(waves(&maps), None);
    assert_eq!(Vec::from_iter(glance.order.iter().map(|&map| phases[map])), [0, 1, 2, 3, 4, 5, 6]);
    assert_eq!(glance.shares[2], 0.0, "waves of one frequency span a plane");
    let odd = Glance::new(Tensor::filled(Shape::new(1, 2, 3, 3), f32::NAN), None);
    assert_eq!((odd.shares, &odd.order[..]), ([0.0; 3], &[0, 1][..]));
}

#[test]
fn colours_do_not_jump_when_two_components_change_places_in_a_video() {
    let frame = |size: f32| waves(&[(1.0, 1.0, 0.0), (size, 2.0, 0.0), (0.3, 3.0, 0.0)]);
    let jump = |a: &Glance, b: &Glance| {
        a.picture.bytes.iter().zip(&b.picture.bytes).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
    };
    let mut last = Glance::new(frame(0.95), None);
    assert!(jump(&last, &Glance::new(frame(1.05), None)) > 100, "as stills they swap");
    for size in [1.05, 0.95].repeat(10) {
        let next = Glance::new(frame(size), Some(&last));
        assert!(jump(&last, &next) < 12);
        last = next;
    }
}
