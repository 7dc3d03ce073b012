use convscope::compute::kernel::Kernel;
use convscope::math::tensor::Shape;
use convscope::model::scene::debugging::Tab;
use convscope::model::scene::{Kind, Scene, SceneFile};

use super::harness::Window;
use crate::own_kernels::Kernels;

fn small_scene() -> Scene {
    Scene { resize: Some([24, 32]), ..Scene::default() }
}

fn running(window: &mut Window) -> String {
    window.view_data().node().unwrap().kernel.to_string()
}

#[test]
fn each_save_runs_and_a_bad_one_leaves_the_last_picture() {
    let (kernels, mut window) = (Kernels::new(), Window::with(small_scene()));
    window.drop_file(kernels.path("direct.wgsl"));
    assert_eq!(running(&mut window), "direct");
    assert!(window.says("It matches the reference"));
    let (right, scene) = (window.maps(), window.session().scene().clone());

    kernels.edit("direct.wgsl", "] = sum;", "] = -sum;");
    let negated = right.clone().map(|value| -value);
    window.until(|window| window.maps() == negated);
    window.settle();
    assert!(window.says("elements are wrong"));

    kernels.edit("direct.wgsl", "-sum;", "oops;");
    let place = kernels.place("direct.wgsl", "oops");
    window.until(|window| window.says(&place));
    assert_eq!(window.maps(), negated);

    kernels.edit("direct.wgsl", "oops;", "sum; while sizes.maps > 0 {}");
    window.until(|window| window.says("loops for ever"));
    assert_eq!(window.maps(), negated);
    window.click("Explore");
    window.click("Show why");

    kernels.edit("direct.wgsl", "while sizes.maps > 0 {}", "");
    window.until(|window| window.maps() == right);
    assert_eq!(*window.session().scene(), scene);
}

#[test]
fn a_scene_runs_its_kernel_only_once_the_user_agrees() {
    let (kernels, mut scene) = (Kernels::new(), small_scene());
    scene.layers[0].kernel = Kernel::File(kernels.path("direct.toml"));
    let mut window = Window::with(scene);
    assert_eq!(running(&mut window), "auto");
    window.click("Run the kernel");
    assert_eq!(running(&mut window), "direct");
    window.choose("Kernel of the layer", "reference");
    window.choose("Kernel of the layer", "direct");
    assert_eq!(running(&mut window), "direct");
}

#[test]
fn a_new_kernel_starts_as_a_working_copy() {
    let mut scene = small_scene();
    scene.layers[0].kernel = "packed-conv".parse().unwrap();
    let mut window = Window::with(scene);
    let original = window.maps();
    window.change_view(|view| view.show_tab(Tab::Kernel));
    window.settle();
    window.click("New kernel from this one…");
    window.type_path(&window.path("mine"), "Save");
    assert_eq!((running(&mut window), window.maps()), ("mine".into(), original));
    assert!(window.path("mine.wgsl").exists());
}

#[test]
fn check_shrinks_a_failure_that_can_be_saved_and_opened() {
    let (kernels, mut window) = (Kernels::new(), Window::with(small_scene()));
    window.drop_file(kernels.path("unroll.toml"));
    assert_eq!(window.session().scene().layers[0].kind, Kind::Patches);
    window.click("Check");
    assert!(window.says("Input 1×1×2×1, 2×1 patches") && window.says("Non-square im2col"));
    assert!(window.says("Should read in n 0, c 0"));

    window.click("Save its scene…");
    window.type_path(&kernels.path("bug"), "Save");
    assert_eq!(
        SceneFile::read(&kernels.path("bug.convscope")).unwrap().scene.layers[0].size,
        [2, 1]
    );
    assert_eq!(kernels.failure("bug.convscope --cases 0")["fault"], "im2col-nonsquare");

    let before = window.maps().shape();
    window.click("Open this layer");
    assert_eq!(
        (running(&mut window), window.maps().shape()),
        ("unroll".into(), Shape::new(1, 2, 1, 1))
    );
    window.click("Undo");
    assert_eq!((running(&mut window), window.maps().shape()), ("unroll".into(), before));
}

#[test]
fn a_sweep_is_charted_beside_auto_until_the_kernel_changes() {
    let (kernels, mut window) = (Kernels::new(), Window::with(small_scene()));
    window.drop_file(kernels.path("direct.toml"));
    window.control("Values to sweep").set_text_value_accesskit("TILE=1");
    window.settle();
    window.click("Time");
    assert!(window.says("TILE cannot be swept"));

    window.control("Values to sweep").set_text_value_accesskit("RELU=true, false");
    window.settle();
    window.click("Time");
    assert!(window.says("The fastest that is right: RELU=false.") && window.says("RELU=true: "));
    assert!(!window.says("cannot be swept") && !window.says("changed since these times"));
    kernels.edit("direct.wgsl", "] = sum;", "] = -sum;");
    window.until(|window| window.says("changed since these times"));
}

/// The Kernel tab on a copy of `tiled`, with one edit.
fn on_tiled(old: &str, new: &str) -> (Kernels, Window) {
    let (kernels, mut window) =
        (Kernels::with("tiled.wgsl", old, new), Window::with(small_scene()));
    window.drop_file(kernels.path("tiled.toml"));
    (kernels, window)
}

fn line_of(kernels: &Kernels, text: &str) -> String {
    kernels.place("tiled.wgsl", text).replace("tiled.wgsl:", "")
}

#[test]
fn a_race_is_noted_on_its_lines_and_shown_in_its_workgroup() {
    let (kernels, mut window) = on_tiled("workgroupBarrier(); // the tiles are full", "");
    for text in ["weight_tile[local.y * 8 + local.x] =", "sum += weight_tile"] {
        assert!(window.says(&format!("Line {}: race", line_of(&kernels, text))), "{text}");
    }
    window.click("Workgroup");
    assert!(window.says("A race: local") && window.says(&kernels.place("tiled.wgsl", "sum += ")));

    kernels.edit("tiled.wgsl", "local.x] = value;", "local.x] = value; workgroupBarrier();");
    window.until(|window| {
        window.says("barriers") && !window.says("A race") && !window.says(": race")
    });
}

#[test]
fn an_invocation_is_stepped_through_to_its_first_wrong_term() {
    let (_kernels, mut window) =
        on_tiled("corner + tap * sizes.dilation", "corner + tap.yx * sizes.dilation");
    window.change_view(|view| view.pin = Some([4, 5]));
    window.change_view(|view| view.map = 0);
    window.settle();
    assert!(window.says("and the reference is") && window.says("y 4, x 5"));
    window.set("Step", 0.0);
    assert!(window.says("step 1 of") && window.says("no weights yet"));
    window.click("Step forward");
    window.click("Step forward");
    window.click("Step back");
    assert!(window.says("step 2 of"));
    window.click("First wrong term");
    assert!(window.says("sum = ") && window.says("weight 0, 0, "));
    assert_eq!(window.misnamed(), [""; 0]);
}

#[test]
fn a_stride_across_the_banks_shows_as_a_conflict() {
    let (kernels, mut window) =
        on_tiled("input_tile: array<f32, 64>", "input_tile: array<f32, 2048>");
    window.click("Memory use");
    let line = line_of(&kernels, "sum += ");
    assert!(!window.says("× conflict") && window.says("32 banks"));

    // The eight pixels of a row now lie 32 words apart, and so in one bank.
    kernels.edit("tiled.wgsl", "input_tile[i * 8 + local.x]", "input_tile[i + local.x * 32]");
    kernels.edit(
        "tiled.wgsl",
        "input_tile[local.y * 8 + local.x]",
        "input_tile[local.y + local.x * 32]",
    );
    window.until(|window| window.says(&format!("Line {line}: input_tile 8× conflict")));
    window.settle();
    window.click(&format!("Read input_tile line {line}"));
    assert!(window.says("Bank cycles for a subgroup: 8, where 1 would do"));
}

#[test]
fn autos_shader_is_stepped_through_and_its_writers_are_named() {
    let mut window = Window::with(small_scene());
    window.change_view(|view| view.show_tab(Tab::Kernel));
    window.settle();
    assert!(window.says("File conv.wgsl") && window.says("as the reference does"));
    window.click("Memory use");
    assert!(window.says("32 banks"));
    window.click("Memory");
    assert!(window.says("globally"));
}

#[test]
fn the_lanes_of_an_access_are_drawn_on_its_buffer_and_follow_the_pin() {
    let (kernels, mut window) = (Kernels::new(), Window::with(small_scene()));
    window.drop_file(kernels.path("direct.toml"));
    window.change_view(|view| (view.map, view.pin) = (1, Some([5, 9])));
    window.click("Memory use");
    let place = kernels.place("direct.wgsl", "let value = input");
    window.click(&format!("Read input line {}", place.replace("direct.wgsl:", "")));
    window.click("Show on the buffer");
    // Its workgroups are 8 by 8, so a subgroup is four rows.
    assert!(window.says(&format!("subgroup 1 of workgroup (1, 0, 1) reads at {place}")));
    window.change_view(|view| view.pin = Some([17, 30]));
    window.settle();
    assert!(window.says("subgroup 0 of workgroup (3, 2, 1)"));
    assert_eq!(window.misnamed(), [""; 0]);
    window.click("Hide the lanes");
    assert!(!window.says("subgroup"));
}

#[test]
fn a_kernel_finds_a_layer_whatever_numbers_the_scene_holds() {
    let (kernels, mut scene) = (Kernels::new(), small_scene());
    scene.layers[0].groups = usize::MAX / 2;
    let mut window = Window::with(scene);
    window.drop_file(kernels.path("direct.toml"));
    assert_eq!(running(&mut window), "direct");
}
