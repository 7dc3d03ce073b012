//! `FILE:NAME`, and axes that are settled together. PyTorch 2.13 and NumPy 2.5 wrote the files, and
//! the answers in them are `conv2d`'s and `conv1d`'s.

use std::fs::{self, File};
use std::path::Path;

use convscope::draw::export;
use tempfile::TempDir;

use super::input;
use crate::cli::{Outcome, convscope};
use crate::fixture::read_npy;

const ORDERS: &str = "DATA/inputs/arrays/orders.npz";

/// The answer of a case in `orders.npz`, without the product's own reader.
pub fn answer(case: &str) -> (Vec<usize>, Vec<f32>) {
    let mut archive =
        zip::ZipArchive::new(File::open(input("arrays/orders.npz")).unwrap()).unwrap();
    let npy = npyz::NpyFile::new(archive.by_name(&format!("{case}.y.npy")).unwrap()).unwrap();
    (npy.shape().iter().map(|&length| length as usize).collect(), npy.into_vec().unwrap())
}

fn run(folder: &Path, arguments: &str) -> Outcome {
    convscope(folder, &format!("run {arguments} --kernel reference -o y.npy"))
}

#[test]
fn a_name_picks_an_input_weights_a_bias_or_a_dump_from_every_kind_of_file() {
    let folder = TempDir::new().unwrap();
    for file in ["layer.npz", "layer.safetensors", "layer.pt", "legacy.pth"] {
        let file = format!("DATA/inputs/arrays/{file}");
        let layer = format!("--weights {file}:conv --bias {file}:conv.bias --pad 1");
        for x in [&format!("{file}:input:0"), "DATA/inputs/arrays/bare.pt"] {
            run(folder.path(), &format!("{x} {layer}")).succeeds();
            assert_eq!(
                read_npy(&folder.path().join("y.npy")),
                read_npy(&input("arrays/output.npy"))
            );
        }
        convscope(folder.path(), &format!("diagnose {file}:output --input {file}:input:0 {layer}"))
            .succeeds();
        run(folder.path(), &file).refuses_for("choose one as FILE:NAME");
        run(folder.path(), &format!("{file}:input"))
            .refuses_for("no tensor 'input'; it has input:0");
    }
}

#[test]
fn a_damaged_file_of_arrays_is_refused() {
    let folder = TempDir::new().unwrap();
    for name in ["layer.npz", "layer.safetensors", "layer.pt", "legacy.pth"] {
        let bytes = fs::read(input("arrays").join(name)).unwrap();
        fs::write(folder.path().join(name), &bytes[..bytes.len() / 2]).unwrap();
        run(folder.path(), &format!("{name}:output")).refuses_for(name);
    }
    assert!(!folder.path().join("y.npy").exists());
}

#[test]
fn the_axes_of_input_and_weights_are_settled_together_and_any_unusual_reading_is_said() {
    let folder = TempDir::new().unwrap();
    for (case, flags, said) in [
        // (1, 33, 20, 3) looks channels-last, but the weights read 33 channels.
        ("narrow", "", &[][..]),
        // (4, 3, 1, 5) is oblong as OIHW, and too few filters for HWIO.
        ("oblong", "", &[]),
        // (3, 3, 3, 16) would also fit as three filters of 3×16.
        ("keras", "--stride 4", &["nhwc", "as hwio"]),
        ("keras", "--stride 4 --axes nhwc --weights-axes hwio", &[]),
        ("small", "", &["nhwc"]),
        ("tflite", "", &["nhwc", "as ohwi"]),
        ("depthwise", "--weights-axes hwcm", &["nhwc"]),
        ("depthwise", "--groups 5", &["nhwc", "as hwcm"]),
        ("swapped", "--weights-axes iohw", &[]),
        ("signal", "--pad 1", &[]),
        ("signal", "--pad 0,1", &[]),
        ("lone", "", &[]),
        ("keras1d", "--axes nwc --weights-axes hwio", &[]),
    ] {
        let outcome = run(
            folder.path(),
            format!("{ORDERS}:{case}.x --weights {ORDERS}:{case}.w {flags}").trim_end(),
        );
        let notes = outcome.stderr.clone();
        outcome.succeeds();
        assert_eq!(read_npy(&folder.path().join("y.npy")), answer(case), "{case} {flags}");
        assert_eq!(notes.lines().count(), said.len(), "{case} {flags}: {notes}");
        assert!(said.iter().all(|words| notes.contains(words)), "{case} {flags}: {notes}");
    }
}

#[test]
fn a_dumps_length_settles_what_the_shapes_leave_open() {
    let folder = TempDir::new().unwrap();
    let diagnose = |arguments: String| convscope(folder.path(), &format!("diagnose {arguments}"));
    // (3, 3, 5, 2) alone is two dense filters.
    let case = format!("{ORDERS}:depthwise");
    let outcome = diagnose(format!("{case}.y --input {case}.x --weights {case}.w"));
    assert!(outcome.stderr.contains("as hwcm"), "{}", outcome.stderr);
    outcome.succeeds();

    // A dump that has the length of three wide filters' maps does not undo TensorFlow's order.
    let layer = format!("{ORDERS}:keras.x --weights {ORDERS}:keras.w");
    run(folder.path(), &format!("{layer} --weights-axes oihw")).succeeds();
    diagnose(format!("y.npy --input {layer}")).refuses_for("as hwio");

    // One matrix fits either order, and only 33 channels give so short a dump.
    let x = format!("{ORDERS}:narrow.x");
    run(folder.path(), &format!("{x} --axes nchw --weights box")).succeeds();
    assert_eq!(read_npy(&folder.path().join("y.npy")).0, [1, 33, 18, 1]);
    diagnose(format!("y.npy --input {x} --weights box")).succeeds();
}

#[test]
fn what_fits_in_no_order_is_refused_for_the_documented_one() {
    let folder = TempDir::new().unwrap();
    for (arguments, cause) in [
        (format!("sample:cat --weights {ORDERS}:narrow.w"), "the input has 3"),
        (format!("{ORDERS}:narrow.x --axes nhwc --weights {ORDERS}:narrow.w"), "the input has 3"),
        (format!("{ORDERS}:narrow.x --axes hwc"), "it has 4 axes"),
        ("sample:cat --axes hwc".into(), "not an array"),
        ("sample:cat --weights-axes hwio".into(), "needs --weights with an array"),
    ] {
        run(folder.path(), &arguments).refuses_for(cause);
    }
}

#[test]
fn a_model_says_which_axis_holds_the_channels() {
    let folder = TempDir::new().unwrap();
    let net = "--net DATA/networks/resnet --layer conv1";
    let planar: Vec<_> = (0..3 * 8 * 9).map(|at| (at % 11) as f32).collect();
    let interleaved: Vec<_> = (0..planar.len()).map(|at| planar[at % 3 * 72 + at / 3]).collect();
    let outputs = [([1, 3, 8, 9], planar), ([1, 8, 9, 3], interleaved)].map(|(dims, values)| {
        export::npy(&folder.path().join("x.npy"), &dims, &values).unwrap();
        convscope(folder.path(), &format!("run x.npy {net} -o y.npy")).succeeds();
        read_npy(&folder.path().join("y.npy"))
    });
    assert_eq!(outputs[0], outputs[1]);
}
