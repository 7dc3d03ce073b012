//! The program as a user runs it.

use std::path::Path;

use convscope::math::tensor::{Shape, Tensor};
use serde_json::Value;

use crate::fixture::{data, read_npy, read_tensor};

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the program in `folder`, with no display. `DATA/` in an argument stands for the test data.
pub fn convscope(folder: &Path, arguments: &str) -> Outcome {
    let data = std::path::absolute(data("")).unwrap();
    let arguments = arguments
        .split(' ')
        .map(|word| word.strip_prefix("DATA/").map_or(word.into(), |path| data.join(path)));
    let mut command = crate::fixture::program();
    let output = command
        .args(arguments)
        .current_dir(folder)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .output()
        .unwrap();
    output.into()
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn refuses_for(self, cause: &str) {
        assert!(
            self.status == Some(2) && self.stderr.contains(cause),
            "{:?}, not for '{cause}': {}",
            self.status,
            self.stderr
        );
    }
}

#[track_caller]
fn assert_same(got: &Path, expected: &str) {
    let [(got_dims, got), (dims, expected)] = [got, &data(expected)].map(read_npy);
    let close = |(a, b): (&f32, &f32)| {
        (a - b).abs() <= 1e-5 * b.abs().max(1.0) || (a.is_nan() && b.is_nan())
    };
    assert!(got_dims == dims && got.iter().zip(&expected).all(close));
}

#[test]
fn run_gives_the_golden_answers_logical_and_raw() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.npy");
    let case = "golden/implicit-gemm/k3x2-dilated-hardswish";
    let layer = format!(
        "--weights DATA/{case}/weights.npy --bias DATA/{case}/bias.npy --dilation 2,3 --activation hard_swish:0.2,0.5"
    );
    for kernel in ["auto", "reference", "packed-conv", "im2col-rows", "implicit-gemm-local"] {
        convscope(
            folder.path(),
            &format!("run DATA/{case}/input.npy {layer} --kernel {kernel} -o out.npy"),
        )
        .succeeds();
        assert_same(&out, &format!("{case}/expected.npy"));
    }
    convscope(
        folder.path(),
        &format!("run DATA/{case}/input.npy {layer} --kernel implicit-gemm --raw -o out.npy"),
    )
    .succeeds();
    assert_same(&out, &format!("{case}/raw_output.npy"));

    let case = "golden/im2col-tiled/k3-same-batch2";
    for (flags, expected) in [
        ("--kernel im2col-tiled --raw", "raw_output"),
        ("--kernel im2col-rows", "expected"),
        ("--patches", "expected"),
    ] {
        convscope(
            folder.path(),
            &format!("run DATA/{case}/input.npy --size 3 --pad same {flags} -o out.npy"),
        )
        .succeeds();
        assert_same(&out, &format!("{case}/{expected}.npy"));
    }
}

#[test]
fn one_matrix_filters_each_channel_and_padding_goes_where_it_is_told() {
    let folder = tempfile::tempdir().unwrap();
    let input = Tensor::new(Shape::new(1, 2, 1, 3), vec![1.0, 2.0, 3.0, 10.0, 20.0, 30.0]);
    convscope::draw::export::tensor(&folder.path().join("x.npy"), &input).unwrap();
    std::fs::write(folder.path().join("k.txt"), "1 100").unwrap();
    // The answers of torch.nn.functional.pad and conv2d, for the first channel.
    for (flags, first) in [
        ("--pad same", vec![201.0, 302.0, 3.0]),
        ("--pad 0,1,0,0 --pad-mode circular", vec![103.0, 201.0, 302.0]),
        ("--pad 0,1 --pad-mode reflect --stride 1,3", vec![102.0, 203.0]),
        ("--pad 0,0,0,2 --pad-mode replicate --dilation 2", vec![301.0, 302.0, 303.0]),
    ] {
        convscope(folder.path(), &format!("run x.npy --weights k.txt {flags} -o y.npy")).succeeds();
        let output = read_tensor(&folder.path().join("y.npy"));
        assert_eq!(output.plane(0, 0), first, "{flags}");
        assert_eq!(
            output.plane(0, 1),
            first.iter().map(|value| value * 10.0).collect::<Vec<_>>(),
            "{flags}"
        );
    }
}

#[test]
fn a_tensor_that_moves_in_many_pieces_is_written_in_order() {
    let (folder, input) =
        (tempfile::tempdir().unwrap(), Tensor::random(Shape::new(1, 5, 800, 700), 1));
    convscope::draw::export::tensor(&folder.path().join("x.npy"), &input).unwrap();
    convscope(folder.path(), "run x.npy --weights identity --size 1 -o y.npy").succeeds();
    assert!(read_tensor(&folder.path().join("y.npy")) == input);
}

#[test]
fn run_draws_a_grid_and_convert_writes_what_was_read() {
    let folder = tempfile::tempdir().unwrap();
    convscope(folder.path(), "run sample:astronaut --resize 200,200 --pad 1 -o grid.png")
        .succeeds();
    let grid = image::open(folder.path().join("grid.png")).unwrap();
    assert!((800..900).contains(&grid.width()) && (400..650).contains(&grid.height()));
    std::fs::write(folder.path().join("s.convscope"), "version = 1\nsource.file = 'grid.png'")
        .unwrap();
    for command in ["run grid.png", "run s.convscope", "lesson im2col --input grid.png"] {
        convscope(folder.path(), &format!("{command} -o ./grid.png"))
            .refuses_for("overwrite an input");
    }
    convscope(folder.path(), "convert DATA/inputs/images/grey16.png -o out.npy").succeeds();
    assert_same(&folder.path().join("out.npy"), "inputs/images/grey16.expected.npy");
}

#[test]
fn a_refusal_names_its_cause_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let weights = "--weights DATA/golden/implicit-gemm/k3x2-dilated-hardswish/weights.npy";
    for (arguments, cause) in [
        ("missing.png", "missing.png"),
        ("DATA/inputs/bad/truncated.jpg", "truncated.jpg"),
        ("sample:cat --stride 0", "--stride"),
        ("sample:cat --pad -1", "--pad"),
        ("sample:cat --activation selu", "--activation"),
        ("sample:cat --weights sobol", "the presets are"),
        ("sample:cat --weights DATA/inputs/bad/ragged.csv", "ragged.csv"),
        (&format!("sample:cat {weights}"), "the input has 3"),
        (
            "sample:cat --bias DATA/golden/implicit-gemm/k3x2-dilated-hardswish/bias.npy",
            "for 8 filters",
        ),
        ("sample:cat --kernel depthwise", "one filter for each channel"),
        ("sample:cat --kernel packed-conv --patches", "never stores the patches"),
        ("sample:cat --dilation 400", "the filter spans 801 rows"),
        ("sample:cat --pad 16000", "past the limit"),
        ("sample:cat --size 5000", "past the limit"),
    ] {
        convscope(folder.path(), &format!("run {arguments} -o out.npy")).refuses_for(cause);
    }
    convscope(folder.path(), "run sample:cat -o out.txt").refuses_for("out.txt");
    convscope(folder.path(), "run sample:cat -o no/out.npy").refuses_for("cannot write no/out.npy");
    convscope(folder.path(), "sample:cat").refuses_for("no display");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn bench_times_and_checks_each_workload_or_says_why_not() {
    let folder = tempfile::tempdir().unwrap();
    let geometry = r#""n":1,"ic":5,"h":20,"w":20,"kh":3,"kw":3,"stride":1,"pad":1,"dilation":1"#;
    let workloads = format!(
        r#"[{{"name":"a","kind":"conv","oc":6,{geometry}}},{{"name":"b","kind":"im2col","oc":0,{geometry}}}]"#
    );
    std::fs::write(folder.path().join("w.json"), workloads).unwrap();
    let lines =
        convscope(folder.path(), "bench --workloads w.json --kernel packed-conv --json").succeeds();
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines[0]["name"] == "a"
            && lines[0]["kernel"] == "packed-conv"
            && lines[0]["precision"] == "f32"
    );
    assert!(
        lines[0]["us"].as_f64().unwrap() > 0.0
            && (1e-9..1e-5).contains(&lines[0]["max_error"].as_f64().unwrap())
    );
    assert_eq!(lines[1]["skipped"], "packed-conv never stores the patches");
    assert!(convscope(folder.path(), "devices").succeeds().contains("(in use)"));
}
