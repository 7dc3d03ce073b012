//! The program on `tests/data/faulty_driver.c`, which gives lavapipe the habits of Metal.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::cli::{Outcome, convscope};
use crate::fixture::{data, read_npy};

/// A folder with the driver, a scene, and the reference's answer for it.
struct Machine(TempDir);

impl Machine {
    fn with_layers(count: usize) -> Self {
        let machine = Self(TempDir::new().unwrap());
        let library = machine.path("driver.so");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(data("faulty_driver.c"));
        assert!(compile.arg("-ldl").status().unwrap().success());
        let driver = json!({ "library_path": library, "api_version": "1.3.0" });
        let manifest = json!({ "file_format_version": "1.0.0", "ICD": driver });
        fs::write(machine.path("driver.json"), manifest.to_string()).unwrap();

        for (name, kernel) in [("scene", "auto"), ("exact", "reference")] {
            let layer = format!("[[layers]]\nmaps = 4\nkernel = \"{kernel}\"\n").repeat(count);
            let scene = format!("version = 1\nsource.pattern = \"edge\"\nresize = [8, 8]\n{layer}");
            fs::write(machine.path(format!("{name}.convscope")), scene).unwrap();
        }
        convscope(machine.0.path(), "run exact.convscope -o exact.npy").succeeds();
        machine
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Submissions count from 1.
    fn run(&self, output: &str, is_apple: bool, dropped_submission: usize) -> Outcome {
        let mut command = crate::fixture::program();
        command.args(["run", "scene.convscope", "-o", output]).current_dir(self.0.path());
        command.envs((!is_apple).then_some(("NOT_APPLE", "1")));
        for name in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"] {
            command.env(name, self.path("driver.json"));
        }
        command.env("CONVSCOPE_SHADERS_ONLY", "1");
        command.env_remove("WGPU_ADAPTER_NAME").env("DROP", dropped_submission.to_string());
        command.output().unwrap().into()
    }

    #[track_caller]
    fn assert_output_is_right(&self) {
        let [(_, got), (_, exact)] =
            ["out.npy", "exact.npy"].map(|name| read_npy(&self.path(name)));
        let largest = exact.iter().fold(0.0, |largest, value| value.abs().max(largest));
        assert!(largest > 0.0 && got.len() == exact.len());
        assert!(got.iter().zip(exact).all(|(got, exact)| (got - exact).abs() < 1e-3 * largest));
    }
}

#[test]
fn more_layers_than_metal_has_query_sets_are_run_and_timed() {
    let machine = Machine::with_layers(40);
    machine.run("out.npy", true, 0).succeeds();
    machine.assert_output_is_right();
}

#[test]
fn work_that_the_gpu_drops_in_silence_is_never_written() {
    // A frame is one submission, and on Apple's GPUs one more for its timestamps. A tensor is then
    // read back; a picture is coloured, drawn and read back.
    for (output, is_apple, submissions) in [("out.npy", true, 3), ("out.png", false, 4)] {
        let machine = Machine::with_layers(2);
        for submission in 1..=submissions {
            machine.run(output, is_apple, submission).refuses_for("the GPU was lost");
            assert!(!machine.path(output).exists());
        }
        let outcome = machine.run(output, is_apple, submissions + 1);
        assert!(!outcome.stderr.contains("dropped a submission"));
        outcome.succeeds();
        machine.run("out.npy", is_apple, 0).succeeds();
        machine.assert_output_is_right();
    }
}
