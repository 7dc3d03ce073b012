//! `run` on folders and videos.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use convscope::base::progress::{Cancelled, Progress};
use convscope::compute::engine::RunMode;
use convscope::draw::export;
use convscope::math::tensor::{Frame, Shape};
use convscope::model::evaluation::{Stream, Streamed};
use convscope::model::network::Network;
use convscope::model::scene::Scene;
use convscope::source::Source;

use super::intake::{answer, run, workshop};
use super::{answers, arrays_in, assert_close};
use crate::cli::{Outcome, convscope};
use crate::fixture::{data, gpu, read_npy, shader_engine};

fn files_in(path: &Path) -> Vec<String> {
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    npyz::NpyFile::new(archive.by_name("files.npy").unwrap()).unwrap().into_vec().unwrap()
}

/// `count` pictures of one flat colour each, named by their number.
fn flat_pictures(folder: &Path, count: u8, size: impl Fn(u8) -> u32) {
    fs::create_dir(folder).unwrap();
    for n in 0..count {
        let picture = image::RgbImage::from_pixel(size(n), 6, [n, 255 - n, 7].into());
        picture.save(folder.join(format!("é{n}.png"))).unwrap();
    }
}

#[test]
fn a_data_set_with_a_subfolder_for_each_class_is_one_folder() {
    let folder = workshop();
    fs::create_dir(folder.path().join("train")).unwrap();
    for class in ["dog", "cat 2", "cat", ".cache"] {
        flat_pictures(&folder.path().join("train").join(class), 2, |_| 5);
    }
    convscope(folder.path(), "run train --net same.onnx -o y.npz").succeeds();
    let names = ["cat", "cat 2", "dog"].map(|class| [0, 1].map(|n| format!("{class}/é{n}.png")));
    assert_eq!(files_in(&folder.path().join("y.npz")), names.as_flattened());
    // Files of one name in different classes each count.
    let listed = convscope(folder.path(), "top train --net same.onnx --map 0 --json").succeeds();
    assert_eq!(listed.lines().count(), 6);
    convscope(folder.path(), "run train --net same.onnx -o train/cat/é0.png")
        .refuses_for("overwrite");
}

#[test]
fn a_folder_gives_a_row_for_each_picture_in_order_and_a_bad_file_loses_no_other() {
    let folder = workshop();
    let pictures = folder.path().join("in");
    flat_pictures(&pictures, 150, |_| 5);
    fs::write(pictures.join("é0.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    fs::write(pictures.join("é70.png"), "<html>").unwrap();
    fs::write(pictures.join("labels.csv"), "1,2\n").unwrap();
    let numbers = || (1..150u8).filter(|&n| n != 70);
    let right = numbers().flat_map(|n| [n, 255 - n, 7]).flat_map(|level| [f32::from(level); 30]);
    let right: Vec<_> = right.collect();
    for shaders_only in ["0", "1"] {
        let mut command = crate::fixture::program();
        command.args("run in --net same.onnx --normalize byte -o y.npz".split(' '));
        command.envs((shaders_only == "1").then_some(("CONVSCOPE_SHADERS_ONLY", "1")));
        let outcome = Outcome::from(command.current_dir(folder.path()).output().unwrap());
        for said in ["é0.png", "é70.png", "labels.csv", "148 written, and 2 left out", "100%"] {
            assert!(outcome.stderr.contains(said), "{said}: {}", outcome.stderr);
        }
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
        let names: Vec<_> = numbers().map(|n| format!("é{n}.png")).collect();
        assert_eq!(files_in(&folder.path().join("y.npz")), names);
        let (dims, got) = &arrays_in(&folder.path().join("y.npz"))["y"];
        assert_eq!(dims, &[148, 3, 6, 5]);
        assert_close(got, &right, 1e-6, "rows");
    }
}

#[test]
fn several_layers_go_into_one_archive_under_the_names_given() {
    let folder = workshop();
    fs::create_dir(folder.path().join("in")).unwrap();
    for name in ["a", "b", "c"] {
        fs::copy(data("networks/resnet/x.npy"), folder.path().join(format!("in/{name}.npy")))
            .unwrap();
    }
    let flags = "--net DATA/networks/resnet --layer layer2.0 --layer fc --layer layer1.0.conv1";
    for (input, copies) in [("in", 3), ("in/a.npy", 1)] {
        convscope(folder.path(), &format!("run {input} {flags} -o y.npz")).succeeds();
        let arrays = arrays_in(&folder.path().join("y.npz"));
        assert_eq!(arrays.len(), 3);
        for (name, (dims, got)) in arrays {
            let (right_dims, right) = &answers("resnet")[&name];
            assert_eq!((dims[0], &dims[1..]), (copies * right_dims[0], &right_dims[1..]));
            assert_close(&got, &right.repeat(copies), 2e-5, &name);
        }
    }
    convscope(folder.path(), &format!("run in {flags} -o y.npy")).refuses_for("need a .npz");
}

#[test]
fn a_picture_gets_the_same_in_any_company() {
    let folder = workshop();
    let pictures = folder.path().join("in");
    flat_pictures(&pictures, 4, |n| 5 + u32::from(n));
    fs::copy(folder.path().join("photo32.png"), pictures.join("é2.png")).unwrap();
    fs::copy(folder.path().join("mask.png"), pictures.join("é3.png")).unwrap();
    // The first bakes its batch into a reshape, and the second takes a mean over it.
    for name in ["viewed", "mixed"] {
        let flags = format!("--net {name}.onnx --normalize unit");
        let ((dims, got), (_, right)) = (run(folder.path(), &format!("in {flags}")), answer(name));
        let rows: Vec<_> = got.chunks(right.len()).collect();
        assert_eq!((dims[0], rows.len()), (4, 4));
        assert_close(rows[2], &right, 2e-5, name);
        assert_close(rows[3], &run(folder.path(), &format!("mask.png {flags}")).1, 2e-5, "grey");
    }
    assert_eq!(run(folder.path(), "in --net timm --fit none").0[0], 4);
    convscope(folder.path(), "run in --net same.onnx -o z.npy").refuses_for("--resize H,W");
    let names = fs::read_dir(folder.path()).unwrap().flatten().map(|file| file.file_name());
    assert!(
        !names.into_iter().any(|name| name == "z.npy" || name.to_string_lossy().starts_with('.'))
    );
}

#[test]
fn a_video_is_a_batch_and_renders_to_a_video_of_as_many_frames() {
    let folder = workshop();
    flat_pictures(&folder.path().join("in"), 7, |_| 8);
    let tool = |name: &str, arguments: &str| {
        let mut command = Command::new(name);
        command.current_dir(folder.path()).args(["-v", "error"]).args(arguments.split(' '));
        Outcome::from(command.output().unwrap()).succeeds()
    };
    tool("ffmpeg", "-framerate 12 -i in/é%d.png -c:v png clip.mkv");
    let right = (0..7u8).flat_map(|n| [n, 255 - n, 7]).flat_map(|it| [f32::from(it) / 255.0; 48]);
    let right: Vec<_> = right.collect();
    for kernel in ["auto", "reference"] {
        let flags = format!("clip.mkv --weights identity --pad same --kernel {kernel}");
        let (dims, got) = run(folder.path(), &flags);
        assert_eq!(dims, [7, 3, 6, 8]);
        assert_close(&got, &right, 1e-6, kernel);
    }
    convscope(folder.path(), "run clip.mkv --net timm -o y.npz").succeeds();
    assert_eq!(files_in(&folder.path().join("y.npz"))[6], "clip.mkv:6");

    convscope(folder.path(), "run clip.mkv --net timm --layer conv1 -o maps.mp4").succeeds();
    let entries =
        "-count_frames -show_entries stream=nb_read_frames,r_frame_rate -of csv=p=0 maps.mp4";
    assert_eq!(tool("ffprobe", entries).trim(), "12/1,7");

    let scene = "version = 1\nsource.file = \"clip.mkv\"\n[[layers]]\nkind = \"max-pool\"\n[view]\nframe = 3";
    fs::write(folder.path().join("s.convscope"), scene).unwrap();
    let (dims, got) = run(folder.path(), "s.convscope");
    assert_eq!((dims[0], got[0]), (1, 3.0 / 255.0));
}

#[test]
fn a_video_that_is_cut_short_says_so() {
    let folder = workshop();
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args("-v error -f lavfi -i testsrc=size=16x16:duration=2 -c:v png clip.mkv".split(' '));
    assert!(ffmpeg.current_dir(folder.path()).status().unwrap().success());
    let whole = fs::read(folder.path().join("clip.mkv")).unwrap();
    fs::write(folder.path().join("cut.mkv"), &whole[..whole.len() / 2]).unwrap();
    for (name, is_cut) in [("clip", false), ("cut", true)] {
        let outcome = convscope(folder.path(), &format!("run {name}.mkv --weights box -o y.npy"));
        assert_eq!(outcome.stderr.contains("of about 50"), is_cut, "{}", outcome.stderr);
        outcome.succeeds();
    }
}

/// As a long folder runs on a real GPU.
#[test]
fn batches_that_overlap_on_specialised_shaders_keep_their_own_results() {
    let x = super::input("resnet");
    let shape = Shape { n: 2 * x.shape().n, ..x.shape() };
    let network = Network::new(super::model("resnet"), super::settings(shape)).unwrap();
    let results = network.results(&[network.find("maxpool").unwrap()]).unwrap();
    let (graph, mut engine) =
        (Arc::new(results.graph), shader_engine(RunMode::Benchmark { repeats: 1 }));
    let (own, blank) = (Frame::from(x.clone()), Frame::from(x.map(|_| 0.0)));
    let mut queue = |frames: [&Frame; 2]| {
        engine.prepare(&graph).unwrap();
        engine
            .queue(&graph, &frames.map(Frame::clone), &results.nodes, &Progress::default())
            .unwrap()
    };
    let queued = [queue([&own, &blank]), queue([&blank, &own])];
    let right = &answers("resnet")["maxpool"].1;
    for (place, batch) in queued.into_iter().enumerate() {
        let got = engine.collect(batch).unwrap().remove(0).into_tensor(&gpu()).unwrap();
        assert_close(&got.values()[place * right.len()..][..right.len()], right, 2e-5, "maxpool");
    }
}

#[test]
fn a_folder_with_nothing_to_run_is_refused() {
    let folder = workshop();
    fs::create_dir(folder.path().join("in")).unwrap();
    fs::write(folder.path().join("in/a.jpg"), "").unwrap();
    export::npy(&folder.path().join("y.npy"), &[1], &[5.0]).unwrap();
    convscope(folder.path(), "run in -o y.npy").refuses_for("a.jpg: the file is empty");
    assert_eq!(read_npy(&folder.path().join("y.npy")).1, [5.0]);
}

#[test]
fn a_stream_stops_when_it_is_cancelled_or_its_results_are_refused() {
    let folder = workshop();
    flat_pictures(&folder.path().join("in"), 200, |_| 5);
    let scene = Scene::of(Source::File(folder.path().join("in")));
    let stream = Stream { scene: &scene, layers: &[1], gpu: Some(gpu()) };
    let mut rows = 0;
    let cancelled = stream.run(&Progress::watched(|status| status.done < Some(0.7)), |item| {
        if let Streamed::Results { pictures, .. } = item {
            rows += pictures.len();
        }
        Ok(())
    });
    assert!(cancelled.unwrap_err().is::<Cancelled>() && rows < 200);
    let refused = stream.run(&Progress::default(), |_| anyhow::bail!("the disk is full"));
    assert_eq!(refused.unwrap_err().to_string(), "the disk is full");
}
