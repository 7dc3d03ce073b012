use std::path::PathBuf;
use std::sync::Arc;

use convscope::app::session::Start;
use convscope::draw::display::number;
use convscope::math::conv::Activation;
use convscope::math::tensor::Index;
use convscope::model::scene::debugging::{Against, Tab};
use convscope::model::scene::{Scene, SceneFile, Workspace};
use convscope::source::Source;
use egui::{Key, Modifiers};
use strum::VariantArray;
use tempfile::TempDir;

use super::harness::Window;
use crate::fixture::data;

pub fn debugging(height: usize, width: usize) -> Window {
    let mut window = Window::with(Scene { resize: Some([height, width]), ..Scene::default() });
    window.click("Debug");
    window
}

/// As `convscope FILES --workspace debug` opens them.
pub fn launched(dropped: Vec<PathBuf>, folder: Arc<TempDir>) -> Window {
    let scene = Some(SceneFile {
        scene: Scene { resize: Some([8, 8]), ..Scene::default() },
        ..SceneFile::default()
    });
    Window::launch(
        Start { scene, dropped, workspace: Some(Workspace::Debug), ..Start::default() },
        folder,
    )
}

pub fn case(name: &str, dump: &str) -> Vec<PathBuf> {
    ["weights.npy", dump, "bias.npy", "input.npy"]
        .map(|file| data("faults").join(name).join(file))
        .into()
}

pub fn run_on(window: &mut Window, kernel: &str) {
    window.change_layer(0, |layer| layer.kernel = kernel.parse().unwrap());
    window.settle();
}

pub fn type_in(window: &mut Window, field: &str, text: &str) {
    window.click(field);
    window.press(Modifiers::COMMAND, Key::A);
    window.send(egui::Event::Text(text.into()));
    window.press(Modifiers::NONE, Key::Enter);
}

#[test]
fn an_index_finds_its_byte_and_a_byte_its_index_under_any_layout() {
    let mut window = debugging(10, 12);
    run_on(&mut window, "packed-conv");
    type_in(&mut window, "Find", "5, 2, 3");
    // nhwc4: ((2·12 + 3)·8 + 5)·4 bytes, by the invocation (x, y, c/4) in workgroups of 8×2.
    let value = window.maps()[Index::new(0, 5, 2, 3)];
    for text in ["0x374 = 884", "= 2·96 + 3·8 + 1·4 + 1", "(0, 1, 1)", "(3, 2, 1) globally"] {
        assert!(window.says(text), "{text}");
    }
    assert!(window.says(&number::significant(value, 7)));
    assert_eq!((window.session().view().map, window.session().view().pin), (5, Some([2, 3])));

    type_in(&mut window, "Read as", "n, c, y, x");
    assert!(window.says("n 0, c 1, y 8, x 5"), "scalar 221 is 1·120 + 8·12 + 5");
    type_in(&mut window, "Read as", "n, c/4, y, x");
    assert!(window.says("do not fit together"));

    window.click("Input buffer");
    assert!(window.says("n 0, c 1, y 2, x 3"), "the middle of the pinned output's patch");
    type_in(&mut window, "Find", "0xc");
    assert!(window.says("Spare"));
    type_in(&mut window, "Find", "3, 0, 0");
    assert!(window.says("outside this buffer"));
}

#[test]
fn pointing_at_memory_moves_the_cursor_of_every_workspace() {
    let mut window = debugging(10, 12);
    run_on(&mut window, "im2col-tiled");
    window.click("im2col matrix buffer");
    for tint in ["Lane", "Invocation", "Value"] {
        window.choose("Colour by", tint);
    }
    // 120 pixels make 30 whole tiles, and the last texel is the last tap of the last pixel.
    type_in(&mut window, "Find", &((30 * 36 - 1) * 16).to_string());
    assert!(window.says("n 0, y 9, x 11, c 0, ky 2, kx 2") && window.says("(35, 29), lane 0"));

    window.click("Output buffer");
    window.change_view(|view| view.pin = None);
    let corner = window.control("Buffer").rect().center() + egui::vec2(60.0, -30.0);
    window.hover(corner);
    let Index { c, y, x, .. } = window.harness.state().explained().unwrap();
    assert!(window.says(&format!("n 0, c {c}, y {y}, x {x}")));
    window.click_at(corner);
    window.click("Explore");
    assert_eq!((window.session().view().map, window.session().view().pin), (c, Some([y, x])));
}

#[test]
fn an_index_in_another_band_turns_to_that_band() {
    let mut window = debugging(600, 800);
    window.change_layer(0, |layer| layer.size = [5, 5]);
    run_on(&mut window, "im2col-rows");
    let view_data = window.view_data();
    let bands = view_data.snapshot.outputs[1].memory.as_ref().unwrap().bands.len();
    type_in(&mut window, "Find", "3, 400, 400");
    // The middle of the cells, which lie right of the byte offsets.
    window.hover(window.control("Buffer").rect().center() + egui::vec2(32.0, 2.0));
    assert!(window.says("n 0, c 3, y 400, x 400"));
    type_in(&mut window, "Find", "7, 599, 799");
    assert_eq!(window.session().view().debug.memory.band, bands - 1);
    let value = view_data.maps.value.pick(window.session().gpu(), &[Index::new(0, 7, 599, 799)]);
    assert!(window.says("n 0, c 7, y 599, x 799"));
    assert!(window.says(&number::significant(value.unwrap()[0], 7)));
}

#[test]
fn dropped_files_are_diagnosed_and_the_case_is_saved_with_the_scene() {
    let folder = Arc::new(TempDir::new().unwrap());
    let copies = case("dilation-ignored", "dump.bin").into_iter().map(|file| {
        let copy = folder.path().join(file.file_name().unwrap());
        std::fs::copy(file, &copy).map(|_| copy).unwrap()
    });
    let mut window = launched(copies.collect(), folder.clone());
    assert!(window.says("length does not fit"));
    assert!(window.says("The dump has 6864 bytes") && window.says("9360 (nhwc4"));
    assert!(window.says("dilation 2, padding 1") && !window.says("stride 1"));
    window.set("Dilation value", 2.0);
    window.click("padding 1");
    assert!(window.says("(dilation-ignored)") && window.says("uses dilation 1"));
    window.click("Evidence for the layout");
    assert!(window.says("nhc4w4") && window.says("100%"));
    window.press(Modifiers::NONE, Key::Escape);

    window.click("First error");
    assert!(window.session().view().pin.is_some() && !window.says("difference 0 "));
    window.click("See the bytes");
    assert!(window.says("y·") && window.session().view().debug.memory.shown == "dump");

    let path = window.path("case.convscope");
    window.click("Diagnose");
    window.session().file().write(&path).unwrap();
    assert!(std::fs::read_to_string(&path).unwrap().contains("dump = \"dump.bin\""));
    drop(window);
    let scene = Some(SceneFile::read(&path).unwrap());
    assert!(Window::launch(Start { scene, ..Start::default() }, folder).says("(dilation-ignored)"));
}

#[test]
fn files_dropped_one_by_one_find_their_parts_and_a_new_dump_replaces_the_old() {
    let mut window = debugging(8, 8);
    window.change_layer(0, |layer| layer.activation = Activation::Relu);
    case("rounding", "dump.npy").into_iter().for_each(|file| window.drop_file(file));
    assert!(window.says("Right, but for rounding"));
    let input = data("faults/rounding/input.npy");
    assert_eq!(window.session().scene().source, Source::File(std::path::absolute(input).unwrap()));

    let wrong = window.path("short.bin");
    std::fs::write(&wrong, [0; 40]).unwrap();
    window.drop_file(&wrong);
    assert!(window.says("The dump has 40 bytes"));
    window.choose("Dump file", "dump.npy");
    assert!(window.says("Right, but for rounding") && !window.says("No element differs"));
    // The verdict can be challenged: its charts are there, and lead to the differences.
    window.click("Rounding by row");
    window.click("Largest difference");
    assert!(window.session().view().pin.is_some());
}

#[test]
fn two_dumps_are_compared_with_no_reference() {
    let folder = Arc::new(TempDir::new().unwrap());
    let mut values: Vec<f32> = (0..2 * 5 * 7).map(|i| 0.1 * i as f32).collect();
    let paths = ["a.npy", "c.npy"].map(|name| folder.path().join(name));
    convscope::draw::export::npy(&paths[0], &[1, 2, 5, 7], &values).unwrap();
    values[35 + 2 * 7 + 3] = -1.0;
    convscope::draw::export::npy(&paths[1], &[1, 2, 5, 7], &values).unwrap();
    let mut window = launched(paths.into(), folder);
    assert_eq!(window.session().view().debug.case.against, Against::Other);
    assert!(window.says("1 of 70 elements is wrong, at (n 0, c 1, y 2, x 3)"));
    window.choose("Against", "Nothing");
    assert!(window.says("1×2×5×7, read as nchw in f32"));
}

#[test]
fn with_no_files_there_is_something_to_try_in_each_tab() {
    let mut window = debugging(40, 36);
    window.click("Diagnose");
    window.click("Diagnose this layer's own kernel");
    assert!(window.says("All 11520 elements match"));
    window.choose("Dump file", "None");
    window.click("Make a dump with a fault in it");
    assert!(window.says("reproduces the whole dump"));
    window.click("With the fault");
    assert!(window.says("No element differs"));

    let scene = window.session().scene().clone();
    window.click("Bug gallery");
    window.click("Stride ignored");
    assert!(window.says("Diagnosis: Stride ignored") && window.says("with stride 2"));
    window.click("ncnn: reads past the end");
    assert!(window.says("Diagnosis: Matches the reference") && window.says("past the input's end"));
    assert_eq!(*window.session().scene(), scene);
}

#[test]
fn an_activation_that_no_file_told_of_is_one_click_away() {
    let mut window =
        launched(case("lanes-transposed", "dump.bin"), Arc::new(TempDir::new().unwrap()));
    assert!(window.says("Two faults together"));
    window.click("Set it to relu");
    assert!(window.says("Transposed 4×4 blocks (lanes-transposed)") && !window.says("Set it to"));
}

#[test]
fn keys_alone_move_about_memory_and_a_comparison() {
    let mut window = debugging(40, 36);
    run_on(&mut window, "packed-conv");
    type_in(&mut window, "Find", "5, 2, 3");
    for key in [Key::F6, Key::ArrowDown, Key::ArrowRight] {
        window.press(Modifiers::NONE, key);
    }
    assert!(window.says("n 0, c 6, y 3, x 3"), "a row of nhwc4 down, and a lane on");

    for tab in ["Memory", "Bug gallery"] {
        window.click(tab);
        window.press(Modifiers::NONE, Key::Num0);
        let fitted = window.screenshot();
        window.press(Modifiers::NONE, Key::Equals);
        assert!(window.screenshot() != fitted, "{tab}");
        window.press(Modifiers::NONE, Key::Num0);
        assert!(window.screenshot() == fitted, "{tab}");
    }
    let map = window.session().view().map;
    for key in [Key::F6, Key::ArrowUp, Key::PageDown] {
        window.press(Modifiers::NONE, key);
    }
    assert_eq!((window.session().view().map, window.session().view().pin), (map + 1, Some([2, 3])));
}

#[test]
fn every_control_has_a_name_of_its_own() {
    let mut window =
        launched(case("lanes-transposed", "dump.bin"), Arc::new(TempDir::new().unwrap()));
    for tab in Tab::VARIANTS {
        window.change_view(|view| view.debug.tab = *tab);
        window.settle();
        assert_eq!(window.misnamed(), [""; 0], "{tab}");
    }
}

fn of_orders(array: &str) -> PathBuf {
    data(format!("inputs/arrays/orders.npz:{array}"))
}

#[test]
fn dropped_arrays_are_read_in_the_orders_that_fit_together() {
    for case in ["narrow", "tflite", "depthwise"] {
        let folder = Arc::new(TempDir::new().unwrap());
        let mut file = SceneFile::default();
        file.scene.layers[0].pad = convscope::math::conv::Padding::Sides([0; 4]);
        let dropped = ["w", "y", "x"].map(|part| of_orders(&format!("{case}.{part}"))).into();
        let launch = Start {
            scene: Some(file),
            dropped,
            workspace: Some(Workspace::Debug),
            ..Start::default()
        };
        let window = Window::launch(launch, folder);
        assert_eq!(window.maps().values(), crate::sources::arrays::answer(case).1, "{case}");
    }
}

#[test]
fn an_array_is_read_as_the_layers_weights_say_whichever_comes_first() {
    let mut window = Window::open();
    window.change_layer(0, |layer| layer.pad = convscope::math::conv::Padding::Sides([0; 4]));
    window.drop_file(of_orders("narrow.x"));
    window.apply(convscope::app::session::Command::OpenWeights(of_orders("narrow.w")));
    window.settle();
    let answer = crate::sources::arrays::answer("narrow").1;
    assert_eq!(window.maps().values(), answer);
    window.drop_file(of_orders("small.x"));
    window.drop_file(of_orders("narrow.x"));
    assert_eq!(window.maps().values(), answer);
}
