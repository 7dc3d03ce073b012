//! Pictures with more, or other, than red, green and blue.

use std::fs;

use convscope::math::tensor::{Shape, Tensor};
use convscope::source::read;

use super::input;

/// Checks which of its stored planes the file gives, and returns its note.
#[track_caller]
fn note_of(name: &str, planes: &[usize]) -> String {
    let reading = read(&input("planes").join(name), None).unwrap();
    let white = if name.ends_with(".exr") { 1.0 } else { 255.0 };
    let expected = Tensor::from_fn(Shape::new(1, planes.len(), 3, 5), |at| {
        (16 * planes[at.c] + 5 * at.y + at.x) as f32
    });
    assert_eq!(
        reading.frame.into_tensor().map(|value| (value * white).round()),
        expected,
        "{name}"
    );
    reading.note.unwrap_or_default()
}

fn refusal(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path(), None).unwrap_err().to_string()
}

#[test]
fn extra_samples_that_are_not_alpha_are_channels() {
    note_of("rgb_infrared.tif", &[0, 1, 2, 3]);
    note_of("six_bands.tif", &[0, 1, 2, 3, 4, 5]);
    note_of("alpha_among_bands.tif", &[0, 1, 2, 4, 5]);
}

#[test]
fn a_stack_gives_the_channels_of_its_first_picture() {
    for (name, planes, note) in [
        ("imagej_cyx.tif", &[0, 1][..], ""),
        ("imagej_tzcyx.tif", &[0, 1, 2], "read the 3 channels of the first of its 4 pictures"),
        ("imagej_zyx.tif", &[0], "read the first of its pages"),
        ("imagej_order.tif", &[0, 3], "read the 2 channels of the first of its 3 pictures"),
        (
            "imagej_one_directory.tif",
            &[0, 1, 2],
            "read the 3 channels of the first of its 2 pictures",
        ),
        ("czyx.ome.tif", &[0, 3], "read the 2 channels of the first of its 3 pictures"),
        ("rgb.ome.tif", &[0, 1, 2, 3, 4, 5], ""),
        ("pyramid.ome.tif", &[0, 1], ""),
        ("shuffled.ome.tif", &[3, 1], "read the 2 channels of the first of its 2 pictures"),
        ("one_of_two.ome.tif", &[0], "read the 1 of its 2 channels that this file holds"),
        ("tifffile_czyx.tif", &[0, 5], "read the 2 channels of the first of its 5 pictures"),
        ("tifffile_planar.tif", &[0, 1, 2], "read the first of its pages"),
    ] {
        assert_eq!(note_of(name, planes), note, "{name}");
    }
}

#[test]
fn a_stack_that_claims_channels_which_it_lacks_is_refused() {
    for name in ["imagej_tzcyx.tif", "imagej_one_directory.tif"] {
        let bytes = fs::read(input("planes").join(name)).unwrap();
        let at = bytes.windows(15).position(|text| text == b"hyperstack=true").unwrap();
        let claiming =
            |claim: &[u8; 20]| refusal(&[&bytes[..at], claim, &bytes[at + 20..]].concat());
        assert!(claiming(b"channels=0000001000\n").contains("truncated"), "{name}");
        assert!(claiming(b"channels=9999999999\n").contains("too large"), "{name}");
    }
}

#[test]
fn a_thumbnail_is_passed_over_and_a_raw_file_is_refused() {
    assert_eq!(note_of("thumbnail_above.tif", &[0, 1, 2]), "");
    assert_eq!(note_of("thumbnail_before.tif", &[0, 1, 2]), "");
    for name in ["mosaic.nef", "marked.dng"] {
        let said = read(&input("planes").join(name), None).unwrap_err().to_string();
        assert!(said.contains("camera's raw file"), "{said}");
    }
}

#[test]
fn bit_order_and_ycbcr_tags_are_read_as_libtiff_reads_them() {
    note_of("reversed_bits.tif", &[0, 1, 2]);
    for name in ["fill_order", "fax", "limited_ycbcr", "bt709_ycbcr"] {
        let [ours, libtiffs] = ["tif", "png"].map(|extension| {
            read(&input(&format!("libtiff/{name}.{extension}")), None).unwrap().frame.into_tensor()
        });
        assert_eq!(ours.shape(), libtiffs.shape(), "{name}");
        for (a, b) in ours.values().iter().zip(libtiffs.values()) {
            assert!((a - b).abs() * 255.0 < 0.51, "{name} has {a} for {b}");
        }
    }
}

#[test]
fn an_exr_gives_every_channel_but_alpha_with_colours_in_order() {
    assert_eq!(note_of("grey_alpha.exr", &[0]), "");
    assert_eq!(note_of("matte.exr", &[0]), "");
    assert_eq!(note_of("ids.exr", &[0]), "");
    for (name, planes, names) in [
        ("colour_depth.exr", &[0, 1, 2, 4][..], "R, G, B, Z"),
        ("numbered.exr", &[0, 1, 2], "c1, c2, c10"),
        ("parts.exr", &[0, 1, 2, 3], "colour.R, colour.G, colour.B, depth.Z"),
        (
            "layers.exr",
            &[0, 1, 2, 4, 5, 6, 7],
            "View.Combined.R, View.Combined.G, View.Combined.B, View.Depth.Z, \
             View.Normal.X, View.Normal.Y, View.Normal.Z",
        ),
    ] {
        assert_eq!(note_of(name, planes), format!("its channels are {names}"));
    }
}

#[test]
fn an_exrs_pixels_are_placed_in_its_display_window() {
    // They start one to the left of it, and one below its top.
    let tensor = read(&input("planes/window.exr"), None).unwrap().frame.into_tensor();
    assert_eq!(tensor.values(), [0, 0, 0, 0, 0, 1, 2, 3, 4, 0, 6, 7, 8, 9, 0].map(|n| n as f32));
}

#[test]
fn an_exr_that_is_cut_short_is_refused() {
    let bytes = fs::read(input("planes/parts.exr")).unwrap();
    for len in (8..bytes.len()).step_by(7) {
        let said = refusal(&bytes[..len]);
        assert!(said.contains("truncated") || said.contains("cannot be decoded"), "{said}");
    }
}
