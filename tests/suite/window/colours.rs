//! The colour code: blue below zero, orange above, and a filtered photo as a photo.

use convscope::draw::display::Palette;
use convscope::math::conv::Activation;
use convscope::model::evaluation::Scale;
use convscope::model::filter::Preset;
use convscope::model::scene::{RangeMode, View, Weights};
use egui::{Color32, Rgba, Theme};

use super::harness::Window;

fn photos(window: &mut Window) -> Vec<usize> {
    window.settle();
    let scales = &window.view_data().maps.scales;
    (0..scales.len()).filter(|&map| scales[map].is_photo).collect()
}

#[test]
fn a_filtered_photo_is_black_and_white_in_both_themes() {
    // Black left of column 32, and white from it on. Maps 4 to 6 blur, sharpen and emboss.
    let mut window = Window::on("pattern:edge");
    assert_eq!(photos(&mut window), [4, 5, 6]);
    for theme in [Theme::Dark, Theme::Light] {
        window.harness.ctx.set_theme(theme);
        window.settle();
        assert_eq!([10, 50].map(|x| window.colour_of(5, 20, x)), [Color32::BLACK, Color32::WHITE]);
    }

    window.change_layer(0, |layer| layer.activation = Activation::Relu);
    assert_eq!(photos(&mut window), [4, 5, 6]);
    window.change_layer(0, |layer| layer.bias = vec![3.0]);
    assert!(photos(&mut window).is_empty(), "they would be all white");
    window.change_layer(0, |layer| {
        (layer.bias, layer.weights) = (vec![0.0], Weights::Preset(Preset::Identity.into()));
    });
    assert_eq!(photos(&mut window).len(), 8);
    window.change_view(|view| view.range = RangeMode::Percentile);
    assert!(photos(&mut window).is_empty());
}

#[test]
fn the_response_to_one_dot_keeps_its_signs() {
    assert!(photos(&mut Window::on("pattern:impulse")).is_empty());
}

#[test]
fn a_sign_has_one_colour_that_colour_blindness_keeps() {
    // Machado, Oliveira and Fernandes (2009), for linear RGB: protanopia and deuteranopia.
    let deficiencies = [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ];
    let ctx = egui::Context::default();
    for theme in [Theme::Dark, Theme::Light] {
        ctx.set_theme(theme);
        let colours = convscope::draw::display::theme::colours(&ctx);
        let palette = Palette::new(&View::default(), &ctx);
        for value in [-1.0f32, -0.6, -0.2, 0.2, 0.6, 1.0] {
            let in_map = palette.colour(value, Scale::holding(-1.0, 1.0));
            let in_unsigned_map = (value > 0.0).then(|| palette.colour(value, Scale::UNIT));
            for colour in [in_map, colours.signed_cell(value)].into_iter().chain(in_unsigned_map) {
                for matrix in deficiencies {
                    let linear = Rgba::from(colour);
                    let [red, _, blue] =
                        matrix.map(|row| (0..3).map(|i| row[i] * linear[i]).sum::<f32>());
                    assert_eq!(blue > red, value < 0.0, "{value} is {colour:?} in {theme:?}");
                }
            }
        }
    }
}
