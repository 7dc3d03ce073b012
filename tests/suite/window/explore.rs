//! Editing layers and looking at maps.

use convscope::draw::display::{Page, Palette};
use convscope::math::conv::Activation;
use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::model::filter::Matrix;
use convscope::model::scene::{Kind, Mode, RangeMode};
use egui::{Color32, Event, Key, Modifiers, Pos2};
use egui_kittest::kittest::NodeT;

use super::harness::Window;

impl Window {
    pub fn page(&mut self) -> Page {
        let area = self.control("Maps grid").rect();
        Page::new(area, &self.view_data(), self.session().view(), 1.0)
    }

    /// Where on screen the middle of a map's pixel is.
    pub fn place_of(&mut self, map: usize, y: isize, x: isize) -> Pos2 {
        let (_, viewport) =
            self.page().viewports().find(|(shown, _)| *shown == map).expect("the map is in sight");
        viewport.pixel(y, x).center()
    }

    pub fn colour_of(&mut self, map: usize, y: isize, x: isize) -> Color32 {
        let place = self.place_of(map, y, x);
        let [r, g, b, _] = self.screenshot().get_pixel(place.x as u32, place.y as u32).0;
        Color32::from_rgb(r, g, b)
    }

    fn palette(&mut self) -> Palette {
        Palette::new(self.session().view(), &self.harness.ctx)
    }

    fn filter(&mut self, map: usize) -> Vec<f32> {
        let view_data = self.view_data();
        Matrix::of_filter(view_data.node().unwrap().op.conv().unwrap().weights(), map, None).values
    }

    pub fn open_tensor(&mut self, tensor: &Tensor) {
        let path = self.path("input.npy");
        convscope::draw::export::tensor(&path, tensor).unwrap();
        self.drop_file(path);
    }
}

#[track_caller]
fn assert_close(a: Color32, b: Color32) {
    assert!((0..3).all(|i| a[i].abs_diff(b[i]) <= 4), "{a:?} is not {b:?}");
}

#[test]
fn the_first_launch_shows_eight_checked_maps_of_a_photo() {
    let mut window = Window::open();
    assert_eq!(window.view_data().maps.shape(), Shape::new(1, 8, 512, 512));
    assert!(window.says("Matches the reference"));
    let (screen, page) = (window.screenshot(), window.page());
    for tile in page.grid.tiles {
        let diagonal = (5..95).map(|i| tile.lerp_inside([i as f32 / 100.0; 2]));
        let colours: std::collections::HashSet<_> =
            diagonal.map(|at| screen.get_pixel(at.x as u32, at.y as u32).0).collect();
        assert!(colours.len() > 20, "a map is blank");
    }
}

#[test]
fn stride_and_dilation_put_the_right_pixels_on_screen() {
    // One white pixel at (16, 16): Sobel x stamps itself there, turned round and spread out.
    let mut window = Window::on("pattern:impulse");
    window.choose("Display", "Per map");
    window.press(Modifiers::NONE, Key::Escape);
    window.set("Dilation", 4.0);
    let stamp = |window: &mut Window, centre: isize, step: isize| {
        let (palette, scale) =
            (window.palette(), convscope::model::evaluation::Scale::holding(-2.0, 2.0));
        let expected = [
            (0, -step, 2.0),
            (0, step, -2.0),
            (step, -step, 1.0),
            (-step, step, -1.0),
            (0, 0, 0.0),
            (0, 1, 0.0),
        ];
        for (dy, dx, value) in expected {
            assert_close(
                window.colour_of(0, centre + dy, centre + dx),
                palette.colour(value, scale),
            );
        }
    };
    stamp(&mut window, 16, 4);

    window.set("Stride", 2.0);
    assert!(window.says("⌊(33 + 8 − 4·(3 − 1) − 1) / 2⌋ + 1 = 17"));
    stamp(&mut window, 8, 2);

    window.click("Unlink stride");
    let slider = window.control("Stride x").rect();
    window.drag(slider.center(), slider.right_center());
    assert_eq!(window.view_data().maps.shape(), Shape::new(1, 8, 17, 5));
}

#[test]
fn hovering_outlines_the_taps_and_writes_out_the_sum() {
    // Black left of column 32 and white from it on, so Sobel x is 1 + 2 + 1 beside the edge.
    let mut window = Window::on("pattern:edge");
    let picture = window.control("Input picture").rect();
    let outlined = |window: &mut Window| {
        let is_outline = |pixel: &image::Rgba<u8>| pixel[1] > pixel[0].saturating_add(60);
        let screen = window.screenshot();
        let marked =
            screen.enumerate_pixels().map(|(x, y, pixel)| (egui::pos2(x as f32, y as f32), pixel));
        let marked: Vec<_> = marked
            .filter(|(at, pixel)| picture.contains(*at) && is_outline(pixel))
            .map(|(at, _)| at)
            .collect();
        egui::Rect::from_points(&marked)
    };
    assert!(!outlined(&mut window).is_positive());
    let place = window.place_of(0, 20, 31);
    window.hover(place);
    assert!(window.says("Map 0 at y 20, x 31") && window.says("input 0 4") && window.says("sum 4"));
    assert!(
        outlined(&mut window).center().distance(picture.lerp_inside([31.5 / 64.0, 20.5 / 64.0]))
            < 2.0
    );

    window.hover(picture.lerp_inside([10.5 / 64.0, 40.5 / 64.0]));
    assert!(window.says("Map 0 at y 40, x 10"));
}

#[test]
fn a_kernel_that_cannot_do_the_layer_is_greyed_out_with_the_reason() {
    let mut window = Window::on("pattern:noise");
    let tuned = window.maps();
    window.click("Kernel of the layer");
    assert!(window.control("depthwise").accesskit_node().is_disabled());
    assert!(window.says("needs one filter for each channel"));
    window.click("im2col-tiled");
    assert!(window.says("Kernel: im2col-tiled") && window.says("Matches the reference"));
    assert!(window.maps().values().iter().zip(tuned.values()).all(|(a, b)| (a - b).abs() < 1e-5));

    window.choose("Kind of layer", "Max pooling");
    assert!(window.says("im2col-tiled does not pool"));
    window.click("Use auto");
    assert_eq!(window.view_data().maps.shape().c, 1);
}

#[test]
fn the_gallery_gives_filters_whose_knobs_turn() {
    let mut window = Window::on("pattern:impulse");
    window.choose("Filter gallery", "Sobel");
    window.set("Angle", 90.0);
    assert_eq!(window.filter(0), [-1.0, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0]);
    window.choose("Filter gallery", "Gaussian");
    window.set("Sigma", 1.0);
    // OpenCV's getGaussianKernel(3, 1) has 0.451863 in the middle.
    assert!((window.filter(0)[4] - 0.451_863f32.powi(2)).abs() < 1e-6);
    window.choose("Filter gallery", "Gabor");
    let before = window.filter(0);
    window.set("Wavelength", 3.0);
    assert_ne!(window.filter(0), before);
}

#[test]
fn weights_are_typed_pasted_turned_kept_and_undone() {
    let mut window = Window::on("pattern:impulse");
    window.set("Weight 0, 1", 7.0);
    assert_eq!(window.filter(0), [-1.0, 7.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0]);
    window.send(Event::Paste("k = [1 2 3; 4 5 6];".into()));
    assert_eq!(
        (window.session().scene().layers[0].size, window.filter(0)),
        ([2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    );
    window.click("Flip left to right");
    window.click("Rotate clockwise");
    assert_eq!(window.filter(0), [6.0, 3.0, 5.0, 2.0, 4.0, 1.0]);
    window.click("Normalise");
    assert!((window.filter(0)[0] - 6.0 / 21.0).abs() < 1e-6);

    window.click("Undo");
    window.click("Link size");
    window.set("Size", 1.0);
    window.set("Maps", 12.0);
    window.set("Weight 0, 0", 8.0);
    window.set("Size", 3.0);
    assert_eq!(window.filter(0), [0.0, 6.0, 3.0, 0.0, 8.0, 2.0, 0.0, 4.0, 1.0]);
    while window.session().history().can_undo() {
        window.press(Modifiers::COMMAND, Key::Z);
    }
    assert_eq!(window.session().scene().layers, [Default::default()]);
    window.click("Redo");
    assert_eq!(window.filter(0)[1], 7.0);

    window.send(Event::Paste("1 2\n3".into()));
    assert!(window.says("The pasted text is not a matrix") && window.filter(0)[1] == 7.0);
}

#[test]
fn an_activation_shows_what_it_zeroes_and_what_went_in() {
    let mut window = Window::open();
    window.open_tensor(&Tensor::from_fn(Shape::new(1, 1, 10, 10), |at| at.x as f32 - 2.5));
    window.choose("Filter gallery", "Identity");
    window.choose("Activation", "ReLU6");
    assert!(window.says("30% zeroed, 10% clipped"));
    assert_eq!(window.maps().values()[..10], [0.0, 0.0, 0.0, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.0]);
    window.click("Before activation");
    assert_eq!(window.maps().values()[0], -2.5);
    assert_eq!(window.session().scene().layers[0].activation, Activation::Relu6);
}

#[test]
fn layers_are_added_reordered_bypassed_and_removed() {
    let mut window = Window::on("pattern:checkerboard");
    for kind in ["Max pooling", "Depthwise", "Grouped", "Transposed"] {
        window.choose("Add a layer", kind);
        assert!(window.says("Matches the reference"), "{kind}");
    }
    assert_eq!(window.view_data().maps.shape(), Shape::new(1, 8, 64, 64));
    window.press(Modifiers::NONE, Key::CloseBracket);
    window.click("Undo");
    // 3×3, then 2×2 at stride 2, then 5×5 and 3×3 at that stride: 3 + 1 + 2·4 + 2·2.
    assert!(window.says("receptive field 16×16"));

    let [pool, grouped] = ["Layer 2", "Layer 4"].map(|label| window.control(label).rect().center());
    window.drag(pool, grouped);
    let kinds: Vec<_> = window.session().scene().layers.iter().map(|layer| layer.kind).collect();
    assert_eq!(kinds, [Kind::Conv, Kind::Depthwise, Kind::Conv, Kind::MaxPool]);
    assert!(window.says("receptive field 10×10"));
    window.click("Bypass the layer");
    assert_eq!(window.view_data().maps.shape().h, 64);
}

#[test]
fn a_bad_setting_names_its_cause_and_leaves_the_last_maps_up() {
    let mut window = Window::on("pattern:impulse");
    window.click("Same");
    window.set("Dilation value", 30.0);
    assert!(window.says("the filter spans 61 rows but the padded input has only 35"));
    assert_eq!(window.view_data().maps.shape().h, 33);
    window.click("Undo the edit");
    assert!(window.session().problem().is_none());
}

#[test]
fn zooming_prints_the_values_on_every_map() {
    let mut window = Window::on("pattern:edge");
    let place = window.place_of(0, 30, 32);
    window.click_at(place);
    (0..4).for_each(|_| window.click("Zoom in"));
    let texts = window.harness.output().shapes.iter().filter_map(|clipped| match &clipped.shape {
        egui::Shape::Text(text) => {
            Some((text.visual_bounding_rect().center(), text.galley.text().to_owned()))
        }
        _ => None,
    });
    let texts: Vec<_> = texts.collect();
    for (map, x, expected) in [(0, 32, "4"), (0, 33, "0"), (3, 31, "1"), (3, 32, "−1")] {
        let place = window.place_of(map, 30, x);
        let text =
            texts.iter().find(|(at, _)| at.distance(place) < 6.0).map(|(_, text)| text.as_str());
        assert_eq!(text, Some(expected), "map {map} at x {x}");
    }
}

#[test]
fn one_nan_is_marked_and_does_not_blank_the_map() {
    let mut window = Window::open();
    let mut input = Tensor::from_fn(Shape::new(1, 1, 600, 600), |at| at.x as f32);
    (input[Index::new(0, 0, 300, 100)], input[Index::new(0, 0, 100, 300)]) =
        (f32::NAN, f32::INFINITY);
    window.open_tensor(&input);
    window.set("Size", 1.0);
    window.choose("Filter gallery", "Identity");
    assert!(window.says("2 NaN or infinite") && window.says("Matches the reference"));
    let (palette, scale) = (window.palette(), window.view_data().maps.scales[0]);
    assert!(scale.low < 10.0 && (590.0..=599.0).contains(&scale.high));
    assert_close(window.colour_of(0, 300, 100), palette.colour(f32::NAN, scale));
    assert_close(window.colour_of(0, 400, 450), palette.colour(450.0, scale));
}

#[test]
fn ranges_sorting_and_the_other_ways_of_seeing() {
    let mut window = Window::open();
    window.open_tensor(&Tensor::from_fn(Shape::new(1, 3, 8, 8), |at| {
        [0.25, 1.0, 0.5][at.c] * (at.x + 1) as f32
    }));
    window.choose("Filter gallery", "Identity");
    window.choose("Display", "Shared");
    assert!(window.view_data().maps.scales.iter().all(|scale| scale.ends() == [0.25, 8.0]));
    window.click("Locked");
    window.set("Range low", 0.0);
    assert_eq!(window.session().view().range, RangeMode::Locked([0.0, 8.0]));
    window.click("By energy");
    assert_eq!(window.page().maps, [1, 2, 0]);
    window.press(Modifiers::NONE, Key::Escape);

    window.click("RGB");
    assert_close(window.colour_of(0, 4, 7), Color32::from_rgb(64, 255, 128));
    window.click("Overlay");
    window.set("Strength", 0.0);
    assert_close(window.colour_of(2, 4, 7), Color32::from_rgb(64, 255, 128));

    window.click("Wipe");
    window.set("Map’s bias", 2.0);
    assert_eq!(window.session().view().mode, Mode::Wipe);
    let (palette, scale) = (window.palette(), window.view_data().maps.scales[0]);
    assert_close(window.colour_of(0, 4, 1), palette.colour(0.5, scale));
    assert_close(window.colour_of(0, 4, 7), palette.colour(2.0 + 2.0, scale));
}

#[test]
fn two_thousand_maps_are_all_on_screen() {
    let mut window = Window::on("pattern:impulse");
    window.set("Maps", 2048.0);
    assert_eq!(window.page().grid.tiles.len(), 2048);
    let place = window.place_of(2047, 16, 16);
    window.click_at(place);
    assert_eq!(window.session().view().map, 2047);
    window.press(Modifiers::NONE, Key::Enter);
    assert_eq!(window.page().maps, [2047]);
}

#[test]
fn an_edited_filter_keeps_its_strength_on_another_source_and_the_rest_keep_their_names() {
    let mut window = Window::open();
    window.set("Weight 1, 1", 6.0);
    window.choose("Samples", "Edge");
    assert_eq!(window.filter(0), [-1.0, 0.0, 1.0, -2.0, 6.0, 2.0, -1.0, 0.0, 1.0]);
    assert_eq!([0, 1].map(|map| window.view_data().map_name(map)), [None, Some("Sobel y".into())]);
}

#[test]
fn leaving_a_wipe_gives_the_maps_their_own_range_back() {
    let mut window = Window::on("pattern:edge");
    window.click("Wipe");
    window.click("Normalise");
    assert_eq!(window.view_data().maps.scales[0].high, 4.0);
    window.click("Grid");
    assert_eq!(window.view_data().maps.scales[0].high, 1.0);
}

#[test]
fn a_map_keeps_its_name_through_pooling_and_loses_it_with_part_of_its_filter() {
    let mut window = Window::on("pattern:impulse");
    window.choose("Add a layer", "Max pooling");
    assert_eq!(window.view_data().map_name(3).as_deref(), Some("Laplacian"));
    window.click("Layer 1");
    window.send(Event::Paste("1 2 3 4 5; 1 2 3 4 5; 1 2 3 4 5".into()));
    assert_eq!(window.view_data().map_name(3).as_deref(), Some("Laplacian"));
    window.click("Rotate clockwise");
    assert_eq!(window.view_data().map_name(3), None);
}

#[test]
fn the_pointer_moves_an_open_menu_along_the_bar() {
    let mut window = Window::on("pattern:impulse");
    window.click("File");
    let samples = window.control("Samples").rect().center();
    window.hover(samples);
    assert!(window.says("Zone plate") && !window.says("New scene"));
}
