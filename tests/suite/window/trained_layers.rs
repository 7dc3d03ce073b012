//! A network's layer is a layer like any other: it is debugged, changed and built upon in place.

use convscope::app::session::Command;
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{LayerId, SceneFile, Workspace};
use egui::{Key, Modifiers};

use super::harness::Window;
use super::network::{opened, pick};
use crate::cli::convscope;
use crate::fixture::read_tensor;
use crate::networks::{answers, assert_close};
use crate::own_kernels::Kernels;

/// As timm computes it.
fn answer(layer: &str) -> Tensor {
    let (dims, values) = answers("resnet").remove(layer).unwrap();
    Tensor::new(Shape::new(dims[0], dims[1], dims[2], dims[3]), values)
}

impl Window {
    #[track_caller]
    fn assert_shows(&mut self, right: &Tensor) {
        let maps = self.maps();
        assert_eq!(maps.shape(), right.shape());
        assert_close(maps.values(), right.values(), 2e-5, "the maps in sight");
    }

    /// What `run` makes of the scene once it is saved.
    fn run_saved(&mut self, flags: &str) -> Tensor {
        self.session().file().write(&self.path("s.convscope")).unwrap();
        convscope(self.folder.path(), &format!("run s.convscope -o o.npy{flags}")).succeeds();
        read_tensor(&self.path("o.npy"))
    }
}

#[test]
fn it_opens_in_debug_in_place_and_takes_a_classic_kernel() {
    let mut window = opened("resnet");
    pick(&mut window, "layer1.0.act1");
    let network = window.session().scene().clone();
    window.click("Send to Debug");
    assert_eq!(window.session().view().workspace, Workspace::Debug);
    assert_eq!(*window.session().scene(), network);
    window.assert_shows(&answer("layer1.0.conv1"));
    window.click("Explore");
    pick(&mut window, "layer1.0.act1");
    window.click("Debug");
    window.assert_shows(&answer("layer1.0.conv1"));

    window.choose("Kernel of the layer", "packed-conv");
    assert_eq!(window.view_data().node().unwrap().kernel.to_string(), "packed-conv");
    window.assert_shows(&answer("layer1.0.conv1"));
    window.click("Diagnose");
    window.click("Diagnose this layer's own kernel");
    assert!(window.says("Matches"));

    pick(&mut window, "layer1.0.act1");
    window.click("Open layer1.0.conv1");
    window.assert_shows(&answer("layer1.0.conv1"));
    let later = window.run_saved(" --layer layer2.0");
    assert_close(later.values(), answer("layer2.0").values(), 2e-5, "layer2.0");
}

#[test]
fn it_takes_a_users_kernel_and_passes_on_what_that_computes() {
    let kernels = Kernels::new();
    let mut window = opened("resnet");
    pick(&mut window, "layer1.0.act1");
    window.drop_file(kernels.path("direct.toml"));
    assert_eq!(
        window.view_data().node().unwrap().kernel.path(),
        Some(&*kernels.path("direct.toml"))
    );
    window.assert_shows(&answer("layer1.0.conv1"));

    window.session().file().write(&kernels.path("s.convscope")).unwrap();
    kernels.run("run s.convscope -o o.npy").refuses_for("runs only when you ask");
    kernels.run("run s.convscope -o o.npy --kernel direct.toml").succeeds();
    kernels.run("check s.convscope --cases 2").succeeds();
    kernels.edit("direct.wgsl", " * sizes.dilation", " * sizes.dilation * 2");
    let wrong = kernels.run("run s.convscope -o o.npy --kernel direct.toml");
    assert_eq!(wrong.status, Some(1), "{}", wrong.stderr);
}

#[test]
fn its_dilation_padding_and_activation_can_be_changed() {
    let mut window = opened("resnet");
    pick(&mut window, "layer1.0.conv1");
    let view_data = window.view_data();
    let trained = view_data.node().unwrap().op.conv().unwrap();
    let input = answer("maxpool");
    let with = |dilation, pad, mode| {
        let axis_window = AxisWindow { size: 3, stride: 1, dilation, pad: [pad; 2] };
        let geometry = Geometry::new(input.shape(), axis_window, axis_window, mode).unwrap();
        let conv = Conv::new(geometry, trained.weights().clone(), 1).unwrap();
        reference::node(&Op::Conv(conv), &[&input])
    };
    window.click("More settings");
    window.set("Dilation", 2.0);
    window.assert_shows(&with(2, 2, PadMode::Zeros));
    assert!(window.view_data().graph.network.stop().is_none(), "the padding grows with it");
    window.choose("Padding mode", "replicate");
    window.assert_shows(&with(2, 2, PadMode::Replicate));
    window.set("Padding", 3.0);
    window.assert_shows(&with(2, 3, PadMode::Replicate));
    assert!(window.says("The network stops at the Add"));
    window.click("Reset its edits");

    pick(&mut window, "layer1.0.bn1");
    let sums = window.maps();
    window.click("ReLU");
    window.choose("Activation", "Sigmoid");
    let right = sums.map(|sum| 1.0 / (1.0 + (-sum).exp()));
    window.assert_shows(&right);
    assert_close(window.run_saved(" --layer layer1.0.act1").values(), right.values(), 2e-5, "run");
}

#[test]
fn hand_built_layers_follow_it() {
    let mut window = opened("resnet");
    pick(&mut window, "layer2.0.act2");
    window.choose("Add a layer", "Average pooling");
    assert_eq!(window.session().view().layer, LayerId::HandBuilt(0));
    window.set("Size", 1.0);
    let every_other = |from: &Tensor| {
        let Shape { n, c, h, w } = from.shape();
        let shape = Shape::new(n, c, h.div_ceil(2), w.div_ceil(2));
        Tensor::from_fn(shape, |at| {
            from[convscope::math::tensor::Index { y: 2 * at.y, x: 2 * at.x, ..at }]
        })
    };
    let right = every_other(&answer("layer2.0"));
    window.assert_shows(&right);
    assert_close(window.run_saved("").values(), right.values(), 2e-5, "run");
    let saved = SceneFile::read(&window.path("s.convscope")).unwrap();
    assert_eq!(saved.view.layer, LayerId::HandBuilt(0));

    window.click("Followed layer");
    window.assert_shows(&answer("layer2.0"));
    pick(&mut window, "maxpool");
    window.click("Put my layers after this one");
    window.click("Layer 1");
    window.assert_shows(&every_other(&answer("maxpool")));
    (0..3).for_each(|_| window.press(Modifiers::COMMAND, Key::Z));
    assert!(window.session().scene().layers.is_empty());
    window.assert_shows(&answer("maxpool"));
}

#[test]
fn an_edit_of_no_layer_is_refused() {
    let mut window = opened("resnet");
    for (name, near) in [("layer1.0.cnv1", "layer1.0.conv1"), ("layer2.0", "layer2.0.act2")] {
        let mut edit = window.session().edit_of(name);
        edit.silenced.insert(0);
        window.apply(Command::SetEdit(name.into(), Box::new(edit)));
        window.settle();
        assert!(window.says(&format!("has no layer '{name}'")) && window.says(near));
        window.apply(Command::ResetEdits);
    }
}
