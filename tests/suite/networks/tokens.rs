//! Attention, and tokens drawn on the grid that they came from.

use std::sync::Arc;

use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, RunMode};
use convscope::compute::graph::Field;
use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::model::evaluation::{Evaluator, Request, ViewData, Working};
use convscope::model::scene::{LayerId, SceneFile, View};

use super::answers::check_every_layer;
use super::{answers, assert_close, input, model_path, network};
use crate::fixture::{both_engines, gpu};

fn shown(case: &str, view: &View) -> Arc<ViewData> {
    let (folder, onnx) =
        (tempfile::TempDir::new().unwrap(), dunce::canonicalize(model_path(case)).unwrap());
    let (path, x) = (folder.path().join("tokens.convscope"), onnx.with_file_name("x.npy"));
    let text = format!(
        "version = 2\nlayers = []\n[source]\nfile = {x:?}\n[network.model]\nfile = {onnx:?}\n"
    );
    std::fs::write(&path, text).unwrap();
    let request = Request::still(SceneFile::read(&path).unwrap().scene, input(case).into(), view);
    let mut evaluator = Evaluator::new(Engine::new(gpu(), RunMode::Once));
    evaluator.show(request, &Progress::default()).unwrap()
}

/// What the window draws of a layer.
fn drawn(case: &str, layer: &str, before_activation: bool) -> Tensor {
    let layer = LayerId::Trained(network(case).find(layer).unwrap());
    let view = View { layer, before_activation, ..View::default() };
    shown(case, &view).maps.value.read(&gpu()).unwrap()
}

/// Where each line of the worked sum of an output leads.
fn leads(layer: usize, at: Index) -> (Working, Vec<(usize, Index)>) {
    let view_data = shown("vit", &View { layer: LayerId::Trained(layer), ..View::default() });
    let working = Working::of(&gpu(), &view_data, at).unwrap();
    let channels = working.channels_by_size().into_iter().filter_map(|c| working.lead(c));
    let has_window = working.op.as_ref().is_some_and(|op| op.glue().is_none());
    let operands = working.operands.iter().map(|(lead, _)| *lead);
    let all = channels.filter(|_| has_window).chain(operands).chain(working.shortcut);
    let places = all.filter_map(|lead| lead.place(&view_data));
    let places = places.map(|(id, at)| (view_data.graph.position(id).unwrap(), at)).collect();
    (working, places)
}

#[test]
fn a_token_is_worked_out_and_followed_back_through_attention_to_the_input() {
    let (network, right) = (network("vit"), answers("vit"));
    let last = "/3/blocks/blocks.0/Add_1_output_0";
    let (mut layer, mut at) = (network.find(last).unwrap(), Index::new(0, 5, 2, 1));
    let (working, _) = leads(layer, at);
    assert!(working.op.as_ref().unwrap().conv().is_some(), "it is the linear layer's sum");
    assert!((working.exact() as f32 - right[last].1[(1 + 4 * 2 + 1) * 8 + 5]).abs() < 1e-4);

    let mut passed = Vec::new();
    while layer > 0 {
        let name = &network.layers[layer].name;
        let (working, places) = leads(layer, at);
        if let [(_, left), (_, right)] = working.operands[..]
            && network.layers[layer].operator == "MatMul"
        {
            assert!(left * right != 0.0, "{name} has a largest term");
        }
        passed.push(network.layers[layer].operator.as_str());
        let &(earlier, place) = places.first().unwrap_or_else(|| panic!("{name} leads nowhere"));
        assert!(earlier < layer);
        // Until attention mixes them, a token stays at its own place.
        if network.grid(earlier).is_some() && !passed.contains(&"Softmax") {
            assert_eq!([place.y, place.x], [2, 1], "from {name}");
        }
        (layer, at) = (earlier, place);
    }
    assert!(passed.contains(&"Softmax"), "{passed:?}");
}

#[test]
fn every_layer_is_onnx_runtimes() {
    for case in ["vit", "heads", "attention-in-cnn"] {
        for mut engine in both_engines() {
            check_every_layer(case, &network(case), &mut engine, 2e-5);
        }
    }
}

#[test]
fn a_vits_tokens_are_drawn_on_their_grid_without_the_class_token() {
    let right = answers("vit");
    for layer in [
        "/3/Concat_1_output_0",
        "/3/blocks/blocks.0/attn/proj/Add_output_0",
        "/3/blocks/blocks.0/Add_1_output_0",
    ] {
        let tokens = &right[layer].1;
        let grid =
            Tensor::from_fn(Shape::new(1, 8, 3, 4), |at| tokens[(1 + 4 * at.y + at.x) * 8 + at.c]);
        let got = drawn("vit", layer, false);
        assert_eq!(got.shape(), grid.shape(), "{layer}");
        assert_close(got.values(), grid.values(), 2e-5, layer);
    }
}

#[test]
fn shifted_windows_are_put_back_where_they_came_from() {
    let right = answers("heads");
    for (layer, before, values) in
        [("windows", false, "windows"), ("windows", true, "sums"), ("masked", false, "masked")]
    {
        let grid = Tensor::from_fn(Shape::new(1, 8, 4, 6), |at| {
            let x = (at.x + 5) % 6;
            let (window, token) = (at.y / 2 * 2 + x / 3, at.y % 2 * 3 + x % 3);
            right[values].1[(window * 6 + token) * 8 + at.c]
        });
        assert_close(drawn("heads", layer, before).values(), grid.values(), 2e-5, layer);
    }
}

#[test]
fn maps_and_rows_that_fill_no_grid_stay_as_they_are() {
    for (case, layer) in [
        ("vit", "/3/blocks/blocks.0/attn/Softmax_output_0"),
        ("heads", "rolled"),
        ("dynamic", "signal"),
    ] {
        let network = network(case);
        assert_eq!(network.grid(network.find(layer).unwrap()), None, "{layer}");
    }
}

#[test]
fn a_mask_without_its_channel_axis_is_one_map() {
    let got = drawn("argmax", &super::model("argmax").outputs[0], false);
    assert_eq!(got.shape(), Shape::new(1, 1, 10, 10));
    assert_eq!(got.values(), answers("argmax")[&super::model("argmax").outputs[0]].1);
}

#[test]
fn a_token_sees_its_patch_and_after_attention_every_patch() {
    let network = network("vit");
    let node = |layer| network.tensor(network.find(layer).unwrap()).unwrap().node;
    let patches = node("/3/patch_embed/proj/Conv_output_0");
    let field = |layer| network.plain.receptive_fields(node(layer), 0, 7).swap_remove(patches.0);
    assert_eq!(field("/3/Add_output_0"), Some(Field { rows: 1..2, columns: 2..3 }));
    assert_eq!(field("/3/blocks/blocks.0/Add_output_0"), Some(Field { rows: 0..3, columns: 0..4 }));
}
