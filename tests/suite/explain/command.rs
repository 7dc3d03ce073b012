//! `convscope explain`.

use convscope::draw::export;
use convscope::math::tensor::{Index, Shape, Tensor};

use super::answer;
use crate::cli::convscope;
use crate::fixture::{read_npy, read_tensor};
use crate::networks::assert_close;

const CLASSIFIER: &str =
    "explain DATA/gradients/methods/x.npy --net DATA/gradients/methods/model.onnx";

#[test]
fn it_writes_each_method_in_its_own_shape() {
    let scratch = tempfile::tempdir().unwrap();
    for (flags, name, dims) in [
        ("--class 2 --method gradient --precision f16", "gradient", [1, 3, 12, 16]),
        ("--class 2", "hires-cam last", [1, 1, 3, 4]),
        (
            "--class 2 --method grad-cam --layer /0/branch/branch.1/Relu_output_0",
            "grad-cam branch",
            [1, 1, 6, 8],
        ),
        ("--class 2 --method occlusion --patch 5,4", "occlusion", [1, 1, 12, 16]),
        ("--layer /0/last/last.0/Conv_output_0 --map 5 --at 1,2", "pixel", [1, 3, 12, 16]),
    ] {
        convscope(scratch.path(), &format!("{CLASSIFIER} {flags} -o why.npy")).succeeds();
        let (got_dims, values) = read_npy(&scratch.path().join("why.npy"));
        assert_eq!(got_dims, dims, "{flags}");
        assert_close(&values, &answer(name), 1e-4, flags);
    }
}

#[test]
fn a_pixel_of_a_hand_built_layer_is_driven_by_its_filter() {
    let scratch = tempfile::tempdir().unwrap();
    let weights = Tensor::random(Shape::new(2, 3, 3, 3), 1);
    export::tensor(&scratch.path().join("w.npy"), &weights).unwrap();
    let flags = "--resize 9,9 --weights w.npy --stride 2 --map 1 --at 1,3";
    convscope(scratch.path(), &format!("explain sample:cat {flags} -o why.npy")).succeeds();
    let right = Tensor::from_fn(Shape::new(1, 3, 9, 9), |at| match (at.y, at.x) {
        (2..=4, 6..=8) => weights[Index::new(1, at.c, at.y - 2, at.x - 6)],
        _ => 0.0,
    });
    assert_close(
        read_tensor(&scratch.path().join("why.npy")).values(),
        right.values(),
        0.0,
        "taps",
    );
}

#[test]
fn classes_are_found_by_name_and_names_stay_text() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, model) = (scratch.path(), crate::networks::model_path("resnet"));
    std::fs::copy(model.join("model.safetensors"), folder.join("model.safetensors")).unwrap();
    let names = r#"["crane", "crane", "tabby cat, <b>&moggy", "tabby", "e", "f", "g"]"#;
    let config = format!(r#"{{"architecture": "resnet18", "label_names": {names}}}"#);
    std::fs::write(folder.join("config.json"), config).unwrap();
    let explain =
        |flags| convscope(folder, &format!("explain sample:cat --resize 64,96 --net . {flags}"));

    assert!(explain("--class tabby -o why.png").succeeds().starts_with("tabby (class 3)"));
    let picture = image::open(folder.join("why.png")).unwrap();
    // The photo's own size, though the model was given 64 × 96.
    assert_eq!((picture.width(), picture.height()), (451, 300));
    explain("--class Tabby_Cat --method integrated --steps 3 -o why.svg").succeeds();
    let svg = std::fs::read_to_string(folder.join("why.svg")).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let mut texts = svg.descendants().filter_map(|node| node.text());
    assert!(texts.any(|text| text.starts_with("tabby cat, <b>&moggy (class 2)")));
    explain("--class crane -o x.png").refuses_for("0 (crane); 1 (crane)");
    explain("--class tab -o x.png").refuses_for("the nearest are tabby");
}

#[test]
fn the_top_class_is_the_one_that_onnx_runtime_scores_highest() {
    let (scratch, scores) = (tempfile::tempdir().unwrap(), answer("scores"));
    let top = (0..4).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    let said = convscope(scratch.path(), &format!("{CLASSIFIER} --class top -o y.npy")).succeeds();
    assert!(said.starts_with(&format!("class {top}:")), "{said}");
}

#[test]
fn what_cannot_be_explained_is_refused_with_its_cause() {
    let scratch = tempfile::tempdir().unwrap();
    let last = "--layer /0/last/last.0/Conv_output_0";
    for (flags, cause) in [
        ("--class 4", "they go from 0 to 3"),
        ("--class 1 --map 1", "cannot be used with"),
        ("--class 1 --at 1,1", "cannot be used with"),
        ("--method gradient", "--class"),
        ("--class 1 --steps 9", "--steps needs --method integrated"),
        ("--class 1 --method integrated --steps 99999", "99999 runs"),
        ("--class 1 --method occlusion --patch 13", "13×13 patch does not fit 12×16"),
        ("--class 1 --layer nowhere", "no layer 'nowhere'"),
        (&format!("{last} --map 8"), "there is no map 8"),
        (&format!("{last} --map 0 --at 3,0"), "outside the layer's 3×4 maps"),
        (&format!("{last} --map 0 --by classes"), "does not depend on the layer"),
    ] {
        convscope(scratch.path(), &format!("{CLASSIFIER} {flags} -o why.npy")).refuses_for(cause);
    }
    convscope(scratch.path(), &format!("{CLASSIFIER} --class 1 -o why.jpg")).refuses_for(".svg");
    convscope(scratch.path(), "explain sample:cat --class 1 -o why.png").refuses_for("no classes");
    convscope(scratch.path(), "explain sample:cat --by nowhere --map 0 -o why.png")
        .refuses_for("--by: there is no nowhere");
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}
