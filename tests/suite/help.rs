//! `--help`, its examples, and what is written for shells.

use std::path::Path;

use convscope::draw::export;
use convscope::math::tensor::{Shape, Tensor};

use crate::cli::convscope;
use crate::networks;

/// The files that the examples name, and the model that they would download.
fn furnish(folder: &Path) {
    let input = Tensor::random(Shape::new(1, 3, 16, 16), 1);
    export::tensor(&folder.join("x.npy"), &input).unwrap();
    export::tensor(&folder.join("w.npy"), &Tensor::random(Shape::new(6, 3, 3, 3), 2)).unwrap();
    image::RgbImage::new(24, 20).save(folder.join("photo.jpg")).unwrap();
    std::fs::create_dir(folder.join("photos")).unwrap();
    std::fs::copy(folder.join("photo.jpg"), folder.join("photos/1.jpg")).unwrap();
    let cached = folder.join("models/timm/resnet18.a1_in1k");
    std::fs::create_dir_all(&cached).unwrap();
    for file in ["config.json", "model.safetensors"] {
        std::fs::copy(networks::model_path("resnet").join(file), cached.join(file)).unwrap();
    }
    std::fs::copy(networks::model_path("classifier"), folder.join("model.onnx")).unwrap();
    std::fs::create_dir(folder.join("dumps")).unwrap();
    convscope(folder, "run x.npy --net model.onnx -o dumps/classes.npy").succeeds();
}

fn subcommands(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let lines = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    lines.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect()
}

#[test]
fn every_subcommand_has_examples_that_run() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    furnish(folder);
    let help = convscope(folder, "--help").succeeds();
    assert!(subcommands(&help).len() >= 10);
    for name in subcommands(&help).into_iter().chain([""]) {
        let help = convscope(folder, format!("{name} --help").trim()).succeeds();
        let (_, examples) = help.split_once("Examples:\n").expect(name);
        for example in examples.lines().filter(|line| !line.starts_with("  # ")) {
            let mut command = crate::fixture::program();
            command.args(example.strip_prefix("  convscope").expect(example).split_whitespace());
            command.current_dir(folder).env("CONVSCOPE_CACHE", folder);
            // The window and the long runs go as far as they can with no display or no GPU.
            let refusal = match name {
                "" if !cfg!(target_os = "linux") => continue,
                "" => "no display",
                "bench" | "check" => "no GPU",
                _ => "",
            };
            if !refusal.is_empty() {
                command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
                command.env("WGPU_BACKEND", "noop");
            }
            let output = command.output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            let status = if refusal.is_empty() { 0 } else { 2 };
            assert!(
                output.status.code() == Some(status) && said.contains(refusal),
                "{example}: {said}"
            );
        }
    }
}

#[test]
fn completions_and_manual_pages_cover_what_help_shows() {
    let scratch = tempfile::tempdir().unwrap();
    let help = convscope(scratch.path(), "--help").succeeds();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = convscope(scratch.path(), &format!("completions {shell}")).succeeds();
        assert!(subcommands(&help).iter().all(|name| script.contains(name)), "{shell}");
        assert!(script.contains("pad-mode") && !script.contains("man-pages"), "{shell}");
    }
    convscope(scratch.path(), "man-pages .").succeeds();
    for name in subcommands(&help) {
        let page = std::fs::read_to_string(scratch.path().join(format!("convscope-{name}.1")));
        assert!(page.unwrap().contains("Examples:"), "{name}");
    }
}
