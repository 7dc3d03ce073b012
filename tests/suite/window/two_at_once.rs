//! Two pictures or two checkpoints, and a model that changes on disk. A ResNet's convolution has no
//! bias, so timm's answer for it scales with its weights.

use std::fs;
use std::path::Path;

use convscope::app::session::{Command, Stale};
use convscope::draw::export;
use convscope::model::evaluation::Maps;
use convscope::model::import::ModelSource;
use convscope::model::scene::{Other, Scene, SceneFile};
use convscope::source::Source;
use half::f16;
use rten_onnx::onnx::ModelProto;

use super::harness::Window;
use super::network::opened;
use crate::cli::convscope;
use crate::fixture::data;
use crate::networks::{answers, assert_close, input, model_path};

const LAYER: &str = "layer1.0.conv1";
const WEIGHTS: &str = "model.safetensors";

/// The tiny ResNet's weights, with those of [`LAYER`] times `factor`, a power of two.
fn scaled_weights(factor: f32) -> Vec<u8> {
    let mut bytes = fs::read(model_path("resnet").join(WEIGHTS)).unwrap();
    let (header, tensors) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    let (start, end) = tensors.info(&format!("{LAYER}.weight")).unwrap().data_offsets;
    for value in bytes[8 + header..][start..end].as_chunks_mut().0 {
        *value = (f16::from_le_bytes(*value) * f16::from_f32(factor)).to_le_bytes();
    }
    bytes
}

fn write_checkpoint(folder: &Path, factor: f32) {
    fs::create_dir_all(folder).unwrap();
    fs::copy(model_path("resnet").join("config.json"), folder.join("config.json")).unwrap();
    fs::write(folder.join(WEIGHTS), scaled_weights(factor)).unwrap();
}

fn select(window: &mut Window, name: &str) {
    let graph = window.view_data().graph.clone();
    window.change_view(|view| {
        (view.layer, view.map) = (graph.id(graph.network.find(name).unwrap()), 1)
    });
    window.settle();
}

fn selected(window: &Window) -> (String, usize) {
    let view_data = window.view_data();
    (view_data.graph.network.layers[view_data.layer].name.clone(), window.session().view().map)
}

/// On a copy of the model in the folder `run`.
fn on_the_layer() -> Window {
    let mut window = Window::with(Scene::of(Source::File(data("networks/resnet/x.npy"))));
    write_checkpoint(&window.path("run"), 1.0);
    window.drop_file(window.path("run"));
    select(&mut window, LAYER);
    window
}

#[track_caller]
fn assert_times(window: &Window, maps: Option<&Maps>, factor: f32) {
    let right: Vec<_> = answers("resnet")[LAYER].1.iter().map(|value| factor * value).collect();
    let got = maps.expect("it has such maps").value.read(window.session().gpu()).unwrap();
    assert_close(got.values(), &right, 2e-5, LAYER);
    assert_eq!(selected(window), (LAYER.into(), 1));
}

/// Writes `file` and waits for the window to say `news`.
fn rewrite(window: &mut Window, file: &str, bytes: &[u8], news: &str) {
    window.apply(Command::DismissNotice);
    fs::write(window.path(file), bytes).unwrap();
    window.until(|window| window.session().notice().is_some_and(|it| it.text.contains(news)));
    window.settle();
}

#[test]
fn two_checkpoints_are_wiped_and_subtracted_and_the_scene_keeps_that() {
    let mut window = on_the_layer();
    write_checkpoint(&window.path("later"), 4.0);
    window.click("Wipe");
    window.choose("Compare with", "Another timm folder…");
    window.type_path(&window.path("later"), "Open");
    assert_times(&window, window.view_data().rival.as_ref(), 4.0);
    window.click("Difference");
    assert_times(&window, Some(window.view_data().drawn()), -3.0);
    assert_eq!(window.misnamed(), [""; 0]);

    rewrite(&mut window, "later/model.safetensors", &scaled_weights(0.5), "read again");
    assert_times(&window, Some(window.view_data().drawn()), 0.5);
    assert_times(&window, Some(&window.view_data().maps), 1.0);

    let path = window.path("two.convscope");
    window.session().file().write(&path).unwrap();
    assert!(fs::read_to_string(&path).unwrap().contains("\"later\""), "its path is relative");
    assert!(SceneFile::read(&path).unwrap().reads(&window.path("later")));
    convscope(window.folder.path(), "run two.convscope -o two.png").succeeds();
    fs::remove_dir_all(window.path("later")).unwrap();
    convscope(window.folder.path(), "run two.convscope -o two.png").refuses_for("other side");
}

#[test]
fn two_inputs_are_wiped_and_subtracted() {
    let (mut window, x) = (on_the_layer(), input("resnet"));
    let dims = <[usize; 4]>::from(x.shape());
    export::npy(&window.path("x4.npy"), &dims, x.map(|value| 4.0 * value).values()).unwrap();
    window.click("Difference");
    window.choose("Compare with", "Another picture…");
    window.type_path(&data("networks/resnet/x.npy"), "Open");
    window.drop_file(window.path("x4.npy"));
    let (own, other) = (window.maps(), &answers("resnet")[LAYER].1);
    let right: Vec<_> = own.values().iter().zip(other).map(|(own, other)| own - other).collect();
    assert!(right.iter().any(|value| value.abs() > 0.1));
    let got = window.view_data().drawn().value.read(window.session().gpu()).unwrap();
    assert_close(got.values(), &right, 2e-5, "the difference");
    window.click("Wipe");
    assert_times(&window, window.view_data().rival.as_ref(), 1.0);
}

#[test]
fn a_picture_of_another_size_is_scaled_and_one_less_itself_is_zero() {
    let mut window =
        Window::with(Scene { resize: None, ..Scene::of("sample:cat".parse().unwrap()) });
    window.click("Difference");
    window.choose("Compare with", "Cat");
    let extents =
        |window: &Window| Vec::from_iter((0..8).map(|map| window.view_data().drawn().extent(map)));
    assert_eq!(extents(&window), [Some([0.0, 0.0]); 8]);
    assert!(window.view_data().drawn().scales.iter().all(|scale| scale.is_signed()));
    window.choose("Compare with", "Coffee");
    assert!(window.session().result().unwrap().difference.is_some());
    assert!(!extents(&window).contains(&Some([0.0, 0.0])));
}

#[test]
fn another_side_that_cannot_be_had_is_named_and_nothing_is_exported_in_its_place() {
    let mut window = on_the_layer();
    window.click("Difference");
    window.set("Stride", 2.0);
    assert!(window.says("have no difference"));
    for (other, cause) in [
        (Other::Source(Source::File(window.path("lost.png"))), "no such file"),
        (Other::Model(ModelSource::at(data("networks/foreign/m.tflite"))), "TensorFlow Lite"),
        (Other::Model(ModelSource::at(model_path("mobilenet"))), "no layer 'layer1.0.conv1'"),
    ] {
        window.apply(Command::CompareWith(other));
        window.settle();
        assert!(window.says(cause), "{:?}", window.view_data().rival_problem);
        assert_eq!(window.session().result().err(), Some(Stale::NoRival));
    }
    window.click("Grid");
    assert!(window.session().result().is_ok());
}

#[test]
fn opening_another_checkpoint_keeps_the_layer_and_the_map() {
    let mut window = on_the_layer();
    write_checkpoint(&window.path("later"), 2.0);
    window.drop_file(window.path("later"));
    assert_times(&window, Some(&window.view_data().maps), 2.0);
}

#[test]
fn another_checkpoint_is_fed_as_the_last_one_was() {
    let mut window = on_the_layer();
    let intake = |window: &Window| window.session().scene().network.clone().unwrap().intake;
    let mut chosen = intake(&window);
    chosen.bgr = Some(true);
    window.apply(Command::SetIntake(Box::new(chosen.clone())));
    window.settle();
    write_checkpoint(&window.path("later"), 2.0);
    window.drop_file(window.path("later"));
    assert!(intake(&window) == chosen);
}

#[test]
fn a_model_is_read_again_and_half_of_one_changes_nothing() {
    let (mut window, file) = (on_the_layer(), "run/model.safetensors");
    let edit = |window: &mut Window, layer: &str| {
        let mut edit = window.session().edit_of(layer);
        edit.silenced.extend([0]);
        window.apply(Command::SetEdit(layer.into(), Box::new(edit)));
        window.settle();
    };
    edit(&mut window, "layer3.0.conv1");
    window.change_view(|view| view.pin = Some([2, 3]));
    let before = window.session().file();
    rewrite(&mut window, file, &scaled_weights(2.0), "read again");
    assert_times(&window, Some(&window.session().result().unwrap().maps), 2.0);
    assert!(window.session().file() == before);

    let next = scaled_weights(-8.0);
    rewrite(&mut window, file, &next[..next.len() / 2], "last good version");
    // An edit lowers the model anew.
    edit(&mut window, "layer2.0.conv1");
    assert_times(&window, Some(&window.session().result().unwrap().maps), 2.0);
    rewrite(&mut window, file, &next, "read again");
    assert_times(&window, Some(&window.session().result().unwrap().maps), -8.0);
}

#[test]
fn external_data_is_watched_and_the_selected_layer_is_found_by_name() {
    let mut window = opened("mover");
    for name in ["model.onnx", "weights.bin"] {
        fs::copy(model_path("mover").with_file_name(name), window.path(name)).unwrap();
    }
    window.drop_file(window.path("model.onnx"));
    let output = window.view_data().graph.network.model.as_ref().unwrap().outputs[0].clone();
    select(&mut window, &output);
    let (trained, number) = (window.maps(), window.view_data().layer);

    let read = || ModelProto::parse_buf(&fs::read(model_path("mover")).unwrap()).unwrap();
    let mut longer = read();
    let graph = longer.graph.as_mut().unwrap();
    let mut extra = read().graph.unwrap().node.remove(0);
    (extra.op_type, extra.attribute) = (Some("Relu".into()), Vec::new());
    (extra.input, extra.output) =
        (vec![graph.input[0].name.clone().unwrap()], vec!["extra".into()]);
    graph.node.insert(0, extra);
    rewrite(&mut window, "model.onnx", &longer.write_buf().unwrap(), "read again");
    assert_eq!((window.view_data().layer, selected(&window).0), (number + 1, output));

    let zeros = vec![0; fs::read(window.path("weights.bin")).unwrap().len()];
    rewrite(&mut window, "weights.bin", &zeros, "read again");
    assert!(window.maps() != trained);
}

#[test]
fn an_edit_follows_its_layer_to_a_new_name_and_is_dropped_with_it() {
    let read = || ModelProto::parse_buf(&fs::read(model_path("classifier")).unwrap()).unwrap();
    let mut window = opened("classifier");
    fs::copy(model_path("classifier"), window.path("model.onnx")).unwrap();
    window.drop_file(window.path("model.onnx"));
    let nodes = read().graph.unwrap().node;
    let is_conv = |at: &usize| nodes[*at].op_type.as_deref() == Some("Conv");
    let convs = Vec::from_iter((0..nodes.len()).filter(is_conv));
    let [first, second] = [0, 1].map(|conv| nodes[convs[conv]].output[0].clone());
    let mut edit = window.session().edit_of(&first);
    edit.silenced.insert(1);
    window.apply(Command::SetEdit(first.clone(), Box::new(edit)));
    select(&mut window, &first);
    let scores = window.view_data().classes.clone();
    let edited = |window: &Window| {
        Vec::from_iter(window.session().scene().network.clone().unwrap().edits.into_keys())
    };

    let mut renamed = read();
    for node in &mut renamed.graph.as_mut().unwrap().node {
        for name in node.input.iter_mut().chain(&mut node.output) {
            if [&first, &second].contains(&&*name) {
                *name = if *name == first { second.clone() } else { first.clone() };
            }
        }
    }
    rewrite(&mut window, "model.onnx", &renamed.write_buf().unwrap(), "read again");
    window.apply(Command::Undo);
    window.apply(Command::Redo);
    window.settle();
    assert_eq!((edited(&window), &window.view_data().classes), (vec![second], &scores));

    let node = &mut renamed.graph.as_mut().unwrap().node[convs[0]];
    node.op_type = Some("ConvTranspose".into());
    rewrite(&mut window, "model.onnx", &renamed.write_buf().unwrap(), "no longer has");
    assert_eq!(edited(&window), [""; 0]);
}
