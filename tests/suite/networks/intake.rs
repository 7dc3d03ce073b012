//! How a picture goes into a model. The answers in `tests/data/intake` are those of timm's transforms,
//! Transformers' image processors, Ultralytics' letterbox, Pillow, PyTorch and ONNX Runtime.

use std::fs;
use std::path::Path;

use convscope::model::import::{ModelSource, read_labels};
use convscope::model::scene::SceneFile;
use convscope::source::{FeedOptions, FeedSize, Fit, Framing, Interpolation, Source};
use serde_json::Value;
use strum::VariantArray;
use tempfile::TempDir;

use super::{arrays_in, assert_close};
use crate::cli::convscope;
use crate::fixture::{data, read_npy};

type Answer = (Vec<usize>, Vec<f32>);

/// With the pictures and models, and `timm`, a ResNet that asks for a crop.
pub fn workshop() -> TempDir {
    let folder = TempDir::new().unwrap();
    for from in ["intake", "intake/version-1"] {
        for file in fs::read_dir(data(from)).unwrap().flatten().filter(|it| it.path().is_file()) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
    }
    let timm = folder.path().join("timm");
    fs::create_dir(&timm).unwrap();
    fs::copy(data("networks/resnet/model.safetensors"), timm.join("model.safetensors")).unwrap();
    fs::write(timm.join("config.json"), configs()["timm-centre"]["config.json"].to_string())
        .unwrap();
    folder
}

pub fn answer(name: &str) -> Answer {
    arrays_in(&data("intake/answers.npz")).remove(name).unwrap()
}

fn configs() -> Value {
    serde_json::from_slice(&fs::read(data("intake/configs.json")).unwrap()).unwrap()
}

#[track_caller]
pub fn run(folder: &Path, arguments: &str) -> Answer {
    convscope(folder, &format!("run {arguments} -o y.npy")).succeeds();
    read_npy(&folder.join("y.npy"))
}

#[track_caller]
fn assert_same(got: Answer, right: Answer, label: &str) {
    assert_eq!(got.0, right.0, "{label}");
    assert_close(&got.1, &right.1, 2e-5, label);
}

/// All but `share` of the bytes are the same, and those are off by a level or two.
#[track_caller]
fn assert_same_bytes(got: Answer, right: Answer, share: f32, label: &str) {
    assert_eq!(got.0, right.0, "{label}");
    let extreme = |pick: fn(f32, f32) -> f32| right.1.iter().copied().reduce(pick).unwrap();
    let level = (extreme(f32::max) - extreme(f32::min)) / 255.0;
    let errors: Vec<_> = got.1.iter().zip(&right.1).map(|(a, b)| (a - b).abs() / level).collect();
    let worst = errors.iter().copied().fold(0.0, f32::max);
    let off = errors.iter().filter(|&&error| error > 0.05).count() as f32 / errors.len() as f32;
    assert!(worst < 2.3 && off <= share, "{label}: {off} are off, by up to {worst} levels");
}

#[test]
fn a_picture_goes_in_as_the_file_beside_the_model_says() {
    for (name, files) in configs().as_object().unwrap() {
        let folder = workshop();
        let (file, config) = files.as_object().unwrap().iter().next().unwrap();
        fs::write(folder.path().join(file), format!("\u{feff}{config}")).unwrap();
        assert_same_bytes(
            run(folder.path(), "photo.png --net same.onnx"),
            answer(name),
            0.02,
            name,
        );
    }
    let folder = workshop();
    let input = run(folder.path(), "photo.png --net timm --layer input");
    assert_same_bytes(input, answer("timm-centre"), 0.003, "timm's own folder");
    assert_eq!(
        run(folder.path(), "photo.png --net timm --layer input --fit none").0[2..],
        [61, 83]
    );
}

/// The configurations and the answers are those of Transformers' processors for SAM and DETR.
#[test]
fn a_picture_is_padded_and_capped_as_transformers_does() {
    let (folder, mut answers) = (workshop(), arrays_in(&data("intake/padded.npz")));
    let configs: Value =
        serde_json::from_slice(&fs::read(data("intake/padded.json")).unwrap()).unwrap();
    for (name, config) in configs.as_object().unwrap() {
        fs::write(folder.path().join("preprocessor_config.json"), config.to_string()).unwrap();
        // SAM's bars, a quarter of its frame, are the nearest bytes to the mean.
        let share = if name == "sam" { 0.27 } else { 0.02 };
        let got = run(folder.path(), "photo.png --net same.onnx");
        assert_same_bytes(got, answers.remove(name).unwrap(), share, name);
    }
}

#[test]
fn flags_say_the_same_as_a_configuration() {
    let folder = workshop();
    for (name, flags) in [
        ("timm-centre", "--resize 24 --fit crop --crop 0.95 --interpolation bicubic"),
        ("vit", "--resize 20,24 --interpolation bilinear --mean 127.5 --std 127.5"),
        ("vit", "--resize 20,24 --interpolation bilinear --mean 0.5 --std 0.5,0.5,0.5"),
        ("mobilevit", "--resize 24 --crop 0.8 --interpolation bicubic --bgr --normalize unit"),
    ] {
        let got = run(folder.path(), &format!("photo.png --net same.onnx {flags}"));
        assert_same_bytes(got, answer(name), 0.003, flags);
    }
    image::RgbImage::from_pixel(2, 2, [10, 20, 30].into())
        .save(folder.path().join("flat.png"))
        .unwrap();
    let caffe = run(folder.path(), "flat.png --net same.onnx --resize 1 --bgr --mean 104,117,123");
    assert_close(&caffe.1, &[30.0 - 104.0, 20.0 - 117.0, 10.0 - 123.0], 1e-5, "Caffe's");
    let denoted = run(folder.path(), "flat.png --net denoted.onnx --resize 1");
    assert_close(&denoted.1, &[30.0, 20.0, 10.0], 1e-5, "ONNX's metadata");
}

#[test]
fn ultralytics_metadata_gives_a_letterbox_and_names() {
    let folder = workshop();
    for name in ["yolo-fixed", "yolo-dynamic"] {
        // OpenCV rounds in its own way.
        let got = run(folder.path(), &format!("photo.png --net {name}.onnx"));
        assert_same_bytes(got, answer(name), 0.3, name);
    }
    let model = ModelSource::File(data("intake/yolo-fixed.onnx")).read().unwrap();
    assert_eq!(model.class_names[&1], "yellow lady's slipper");
}

#[test]
fn a_model_gets_its_bytes_its_batch_and_a_size_that_it_accepts() {
    let folder = workshop();
    for (name, arguments) in [
        ("uint8", "photo32.png"),
        ("torch-uint8", "photo64.png"),
        ("batch10", "photo32.png --normalize unit"),
        ("torch-batch8", "photo64.png --normalize unit"),
        ("viewed", "photo32.png --normalize unit"),
        ("mixed", "photo32.png --normalize unit"),
    ] {
        assert_same(
            run(folder.path(), &format!("{arguments} --net {name}.onnx")),
            answer(name),
            name,
        );
    }
    let (dims, got) = run(folder.path(), "photo.png --net free.onnx --normalize unit");
    assert_eq!(dims, answer("free").0);
    assert_close(&got, &answer("free").1, 2e-3, "free");
    for (fit, size) in [("crop", [32, 64]), ("letterbox", [64, 96])] {
        let flags = format!("photo.png --net free.onnx --layer x --fit {fit}");
        assert_eq!(run(folder.path(), &flags).0[2..], size);
    }
}

#[test]
fn further_inputs_are_given_by_name() {
    let folder = workshop();
    let flags =
        "photo32.png --net further.onnx --normalize unit --feed gain=2.5 --feed mask=mask.png";
    convscope::draw::export::npy(&folder.path().join("s.npy"), &[4], &[1.0, -2.0, 3.0, 4.0])
        .unwrap();
    for shift in ["1,-2,3,4", "s.npy"] {
        let got = run(folder.path(), &format!("{flags} --feed shift={shift}"));
        assert_same(got, answer("further"), shift);
    }
    for (more, cause) in [
        ("", "--feed shift=VALUE"),
        (" --feed shift=1,2", "the input 'shift': it takes 4 numbers, and was given 2"),
        (" --feed shift=gone.npy", "gone.npy: no such file"),
        (" --feed shif=1", "no further input 'shif': beside 'x', it has gain, mask, shift"),
    ] {
        convscope(folder.path(), &format!("run {flags}{more} -o z.npy")).refuses_for(cause);
    }
    let onto_input = format!("run {flags} --feed shift=s.npy -o s.npy");
    convscope(folder.path(), &onto_input).refuses_for("overwrite an input");
}

#[test]
fn settings_that_cannot_be_honoured_are_refused() {
    let folder = workshop();
    fs::write(folder.path().join("two.txt"), "a\nb\n").unwrap();
    convscope(folder.path(), "convert photo32.png -o unit.npy").succeeds();
    for (arguments, cause) in [
        ("unit.npy --net uint8.onnx", "takes whole numbers from 0 to 255, and the input has 0."),
        ("photo.png --net batch10.onnx --fit none", "takes 10×3×32×32, and the input is 1×3×61×83"),
        ("photo.png --net free.onnx --resize 48,80", "multiples of 32, and the input is 48×80"),
        ("photo.png --net same.onnx --std 1,0,1", "the deviation must be above 0"),
        ("photo.png --net same.onnx --mean nan", "must be finite"),
        ("photo.png --net same.onnx --crop 87.5", "the crop must be from 0.1 to 1"),
        ("photo.png --net same.onnx --fit none --crop 0.5", "has no crop"),
        ("photo.png --net viewed.onnx --labels two.txt", "names 2 classes, and the model has 5"),
        ("photo.png --fit crop", "need --net"),
        ("DATA/networks/resnet/x.npy --net same.onnx --bgr", "a tensor goes in as it is"),
    ] {
        convscope(folder.path(), &format!("run {arguments} -o y.npy")).refuses_for(cause);
    }
    fs::write(folder.path().join("config.json"), "not a model's").unwrap();
    run(folder.path(), "photo.png --net same.onnx");
    fs::write(folder.path().join("preprocessor_config.json"), "{\"size\": ").unwrap();
    convscope(folder.path(), "run photo.png --net same.onnx -o y.npy")
        .refuses_for("preprocessor_config.json");
}

#[test]
fn labels_are_read_in_the_forms_that_people_keep() {
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        ("a.txt", "\u{feff}cat\r\nhot dog\r\n\r\n"),
        ("a.json", r#"["cat", "hot dog"]"#),
        ("b.json", r#"{"1": ["n07697537", "hot dog"], "0": ["n02123045", "cat"]}"#),
        ("c.json", r#"{"id2label": {"0": "cat", "1": "hot dog"}}"#),
        ("b.txt", "{0: 'cat',\n 1: 'hot dog'}"),
        ("d.json", r#"{"hot dog": 1, "cat": 0}"#),
        ("c.txt", "{'hot dog': 1, 'cat': 0}"),
        ("d.txt", "\r0 cat\r1 hot dog"),
        ("a.csv", "id,name\n1,\"hot dog\"\n0,cat\n"),
        ("a.yaml", "path: x\nnames: # two\n  0: cat\n  1: hot dog\n\ndownload: y"),
        ("b.yaml", "nc: 2\nnames: ['cat',\n  'hot dog']\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
        let names = read_labels(&folder.path().join(name)).unwrap();
        assert_eq!(names, [(0, "cat".into()), (1, "hot dog".into())].into(), "{name}");
    }
    for class in ["ant", "Zebra"] {
        fs::create_dir(folder.path().join(class)).unwrap();
    }
    assert_eq!(
        read_labels(folder.path()).unwrap(),
        [(0, "Zebra".into()), (1, "ant".into())].into()
    );
}

/// The answers are what 0.1.0 wrote.
#[test]
fn scenes_of_version_1_keep_their_numbers_also_once_saved_again() {
    let folder = workshop();
    for (name, right) in arrays_in(&data("intake/version-1/answers.npz")) {
        let scene = SceneFile::read(&folder.path().join(format!("{name}.convscope"))).unwrap();
        scene.write(&folder.path().join("again.convscope")).unwrap();
        for scene in [&name, "again"] {
            assert_same(run(folder.path(), &format!("{scene}.convscope")), right.clone(), &name);
        }
    }
}

#[test]
fn any_framing_of_a_flat_picture_has_only_its_colour_and_the_bars() {
    let (folder, mut rng) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(3));
    let path = folder.path().join("flat.bmp");
    for _ in 0..300 {
        let mut side = || rng.choice([1, 2, 3, 7, 16, 31, 50]).unwrap();
        let (full, size) = ([side(), side()], [side(), side()]);
        image::RgbImage::from_pixel(full[1] as u32, full[0] as u32, [200; 3].into())
            .save(&path)
            .unwrap();
        let fit = *rng.choice(&Fit::VARIANTS[..3]).unwrap();
        let interpolation = *rng.choice(Interpolation::VARIANTS).unwrap();
        let framing = Framing {
            share: rng.choice([1.0, 0.875, 0.3]).unwrap(),
            multiple: rng.choice([1, 8]).unwrap(),
            is_snug: rng.bool(),
            working_pixels: rng.bool().then_some(400),
            ..Framing::new(fit, (rng.u8(..4) > 0).then_some(size), interpolation)
        };
        let options = FeedOptions { axes: None, size: FeedSize::Framed(framing) };
        let frame = Source::File(path.clone()).frame(options, 0).unwrap().frame.into_tensor();
        let placement = framing.place(full);
        let count = |level: f32| {
            frame.plane(0, 0).iter().filter(|&v| (v * 255.0 - level).abs() < 0.1).count()
        };
        let inside: usize =
            (0..2).map(|axis| placement.scaled[axis].min(placement.size[axis])).product();
        let bars = frame.shape().area() - inside;
        assert_eq!((count(200.0), count(114.0)), (inside, bars), "{full:?} by {framing:?}");
    }
}
