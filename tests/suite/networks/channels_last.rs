//! Tensors whose channels are last are maps like any others.

use std::collections::BTreeMap;

use convscope::compute::graph::{Field, NodeId};
use convscope::math::tensor::{Index, Shape};
use convscope::model::network::{Edit, Network, Settings};
use convscope::model::scene::SceneFile;

use super::answers::run;
use super::{answers, assert_close, input, model, model_path, network, settings};

fn field(network: &Network, layer: &str, y: usize, x: usize) -> Field {
    let node = network.tensor(network.find(layer).unwrap()).unwrap().node;
    network.plain.receptive_fields(node, y, x).swap_remove(NodeId::INPUT.0).unwrap()
}

#[test]
fn their_channels_are_drawn_as_maps_and_written_last() {
    let (network, answers) = (network("last"), answers("last"));
    for (layer, shape) in [
        ("permuted", [2, 6, 7, 9]),
        ("normed", [2, 6, 7, 9]),
        ("gelu", [2, 10, 7, 9]),
        ("joined", [2, 16, 7, 9]),
        ("tokens", [2, 6, 1, 63]),
    ] {
        assert_eq!(network.shape(network.find(layer).unwrap()), Ok(Shape::from(shape)), "{layer}");
        assert_close(run(&network, layer, input("last")).values(), &answers[layer].1, 2e-5, layer);
    }
}

#[test]
fn their_receptive_field_is_that_of_the_convolutions_before_them() {
    let network = network("last");
    // Two 3×3 convolutions, and after them only work on single pixels.
    let around = Field { rows: 1..6, columns: 2..7 };
    for layer in ["permuted", "normed", "gelu", "block"] {
        assert_eq!(field(&network, layer, 3, 4), around, "{layer}");
    }
    assert_eq!(field(&network, "tokens", 0, 3 * 9 + 4), around);
}

#[test]
fn attention_sees_the_whole_picture() {
    let network = network("attention");
    assert_eq!(field(&network, "tokens", 0, 5), Field { rows: 2..4, columns: 2..4 });
    assert_eq!(field(&network, "projected", 0, 5), Field { rows: 0..6, columns: 0..8 });
}

#[test]
fn a_linear_layer_on_them_is_editable_and_fused_with_its_bias() {
    let mut edit = Edit::default();
    for c in 0..6 {
        edit.set_weight(Index::new(3, c, 0, 0), 0.0);
    }
    let edits = BTreeMap::from([("wide".into(), edit)]);
    let x = input("last");
    let network = Network::new(model("last"), Settings { edits: &edits, ..settings(x.shape()) });
    let network = network.unwrap();
    let mut right = answers("last")["wide"].1.clone();
    right.iter_mut().skip(3).step_by(10).for_each(|value| *value = 0.0);
    assert_close(run(&network, "wide", x).values(), &right, 2e-5, "edited");
    let sums = network.tensor(network.find("wide").unwrap()).unwrap().node;
    assert_eq!(network.whole().1.get(sums), None);
}

#[test]
fn a_silenced_map_is_a_channel_but_was_a_row_in_version_1() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("silenced.convscope");
    let onnx = dunce::canonicalize(model_path("last")).unwrap();
    // The layer is 2×7×9×6.
    for (version, stride, len) in [(1, 9 * 6, 7), (2, 1, 6)] {
        let text = format!(
            "version = {version}\nlayers = []\n[source]\nfile = {:?}\n\
             [network.model]\nfile = {:?}\n[network.edits.permuted]\nsilenced = [2]\n",
            onnx.with_file_name("x.npy"),
            onnx,
        );
        std::fs::write(&path, text).unwrap();
        let scene = SceneFile::read(&path).unwrap().scene;
        let network = scene.lower(input("last").shape()).unwrap().network;
        let trained = answers("last").remove("permuted").unwrap().1.into_iter().enumerate();
        let right = trained.map(|(i, value)| if i / stride % len == 2 { 0.0 } else { value });
        let got = run(&network, "permuted", input("last"));
        assert_close(got.values(), &Vec::from_iter(right), 2e-5, &format!("version {version}"));
    }
}
