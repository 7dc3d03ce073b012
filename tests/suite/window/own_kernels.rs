use convscope::compute::kernel::Kernel;
use convscope::math::tensor::Shape;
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
    window.change_view(|view| view.show_tab(convscope::model::scene::debugging::Tab::Kernel));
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
