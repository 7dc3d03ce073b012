//! Right dumps that look wrong, and wrong ones that look right. PyTorch wrote them, from a module
//! that normalises its input and calls one ReLU twice.

use convscope::base::progress::Progress;
use convscope::debug::compare::{Comparison, Dumps};
use convscope::model::import::ModelSource;
use convscope::model::scene::{NetworkChoice, Scene};
use convscope::source::Source;

use crate::cli::{Outcome, convscope};
use crate::fixture::{data, read_tensor};
use crate::networks::arrays_in;

fn run(arguments: &str) -> Outcome {
    convscope(&data("engines/traps"), arguments)
}

#[test]
fn a_hook_on_a_module_that_is_called_twice_has_its_last_result() {
    let report = run("compare hooks.npz --input x.npy --net m.onnx").succeeds();
    assert!(report.ends_with("All 3 layers match.\n"), "{report}");
}

#[test]
fn the_input_of_a_model_that_normalises_it_is_not_taken_for_the_first_layers() {
    let report = run("diagnose hooks.npz:first --input x.npy --net m.onnx --layer first");
    assert!(report.succeeds().starts_with("match"));
}

#[test]
fn a_cast_to_whole_numbers_is_not_int8() {
    for command in ["compare cast.npz", "diagnose cast.npz:first --layer first"] {
        let outcome = run(&format!("{command} --input x.npy --net m.onnx"));
        assert_eq!(outcome.status, Some(1), "{}", outcome.stdout);
    }
}

#[test]
fn an_engine_is_not_cleared_while_dumps_lie_past_a_stop() {
    let compare = "compare past.npz --input x.npy --net stops.onnx";
    let outcome = run(&format!("{compare} --json"));
    assert_eq!(outcome.status, Some(2), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("1 dump could not be compared"), "{}", outcome.stdout);
    run(&format!("{compare} --layer second")).succeeds();
}

/// Compares the hooks' values as text, after `change` has been given each layer's.
fn compare_printed(print: impl Fn(f32) -> String, change: impl Fn(&str, &mut [f32])) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    for name in ["first", "second"] {
        let (_, mut values) = arrays_in(&data("engines/traps/hooks.npz")).remove(name).unwrap();
        change(name, &mut values);
        let text: String = values.iter().map(|&value| print(value) + "\n").collect();
        std::fs::write(folder.path().join(format!("{name}.txt")), text).unwrap();
    }
    let model = "--input DATA/engines/traps/x.npy --net DATA/engines/traps/m.onnx";
    convscope(folder.path(), &format!("compare . {model}"))
}

#[test]
fn text_is_judged_as_far_as_its_digits_go() {
    let prints: [fn(f32) -> String; 3] =
        [|it| format!("{it:.3}"), |it| format!("{it:.6}"), |it| format!("{it:.5e}")];
    for print in prints {
        assert!(compare_printed(print, |_, _| {}).succeeds().ends_with("All 2 layers match.\n"));
        let spoil =
            |name: &str, values: &mut [f32]| values[5] += 0.02 * f32::from(name == "second");
        let spoilt = compare_printed(print, spoil).stdout;
        assert!(spoilt.ends_with("The first layer that differs is second.\n"), "{spoilt}");
    }
    compare_printed(|it| format!("{it:.1}"), |_, _| {}).refuses_for("so few decimals");
}

#[test]
fn a_diagnosis_refuses_too_few_decimals_but_takes_round_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let diagnose = |dump: &str| {
        std::fs::write(folder.path().join("y.txt"), dump).unwrap();
        convscope(folder.path(), "diagnose y.txt --input x.txt --weights w.txt")
    };
    std::fs::write(folder.path().join("x.txt"), "1 2 4 7\n3 9 5 8\n6 1 2 9").unwrap();
    std::fs::write(folder.path().join("w.txt"), "0.1 0.2\n0.3 -0.1").unwrap();
    let exact = "0.5 3.2 2.5\n3.8 2.0 1.8";
    diagnose(exact).succeeds();
    std::fs::write(folder.path().join("w.txt"), "0.104 0.2\n0.3 -0.1").unwrap();
    diagnose(exact).refuses_for("so few decimals");
}

/// The first layer's dump, with its largest value at `reach` steps and none past 127.
fn compare_in_steps(reach: f32) -> Option<i32> {
    let (_, values) = arrays_in(&data("engines/traps/hooks.npz")).remove("first").unwrap();
    let step = values.iter().fold(0.0, |peak, value| value.abs().max(peak)) / reach;
    let stepped = values.iter().map(|value| (value / step).round().clamp(-127.0, 127.0) * step);
    let folder = tempfile::tempdir().unwrap();
    let bytes: Vec<u8> = stepped.flat_map(f32::to_le_bytes).collect();
    std::fs::write(folder.path().join("first.bin"), bytes).unwrap();
    let model = "--input DATA/engines/traps/x.npy --net DATA/engines/traps/m.onnx";
    let [compared, diagnosed] = ["compare .", "diagnose first.bin --layer first"]
        .map(|command| convscope(folder.path(), &format!("{command} {model}")).status);
    assert_eq!(compared, diagnosed, "{reach}");
    compared
}

#[test]
fn int8_is_neither_coarse_nor_clips_much() {
    assert_eq!([12.0, 100.0, 127.0, 400.0].map(compare_in_steps), [1, 0, 0, 1].map(Some));
}

#[test]
fn an_engine_is_not_cleared_while_a_dump_cannot_be_judged() {
    let outcome = run("compare log.npz --input tiny.npy --net log.onnx");
    assert_eq!(outcome.status, Some(2), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("c differs, but cannot be judged"), "{}", outcome.stdout);
}

#[test]
fn the_input_alone_does_not_clear_misnamed_dumps() {
    let folder = tempfile::tempdir().unwrap();
    let copy = |to: &str| std::fs::copy(data("engines/traps/x.npy"), folder.path().join(to));
    let compare = "compare . --input x.npy --net DATA/engines/traps/m.onnx";
    copy("x.npy").unwrap();
    assert!(convscope(folder.path(), compare).succeeds().contains("No layer is dumped"));
    copy("frist.npy").unwrap();
    convscope(folder.path(), compare).refuses_for("named after a layer");
}

#[test]
fn round_numbers_in_one_dump_excuse_nothing_in_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let x: Vec<f32> = (0..432).map(|i| (i * i / 7 % 3) as f32 / 2.0).collect();
    std::fs::write(folder.path().join("x.bin"), bytemuck::cast_slice(&x)).unwrap();
    let (dumps, path) = (folder.path().join("dumps"), |name| folder.path().join(name));
    std::fs::create_dir(&dumps).unwrap();
    std::fs::write(dumps.join("x.txt"), String::from_iter(x.iter().map(|it| format!("{it:.6}\n"))))
        .unwrap();
    convscope(folder.path(), "convert x.bin --from nchw --shape 1,3,12,12 -o x.npy").succeeds();
    let model = "x.npy --net DATA/engines/traps/m.onnx";
    convscope(folder.path(), &format!("run {model} --layer first -o first.npy")).succeeds();
    for (factor, status) in [(1.0, 0), (1.03, 1)] {
        let first = read_tensor(&path("first.npy")).map(|value| factor * value);
        std::fs::write(dumps.join("first.bin"), bytemuck::cast_slice(first.values())).unwrap();
        let outcome = convscope(folder.path(), &format!("compare dumps --input {model}"));
        assert_eq!(outcome.status, Some(status), "{}", outcome.stdout);
    }
}

#[test]
fn an_array_of_another_shape_is_no_larger_buffer() {
    let diagnose = "diagnose padded.npy --input signal.npy --weights w.npy";
    run(&format!("{diagnose} --pad 0,1")).succeeds();
    assert_ne!(run(diagnose).status, Some(0));
}

#[test]
fn a_ramp_keeps_its_first_column() {
    run("diagnose ramp.csv --input ramp.npy --weights ones.npy").succeeds();
}

#[test]
fn a_dump_that_was_written_again_does_not_get_the_old_verdict() {
    let (folder, progress) = (tempfile::tempdir().unwrap(), Progress::default());
    let (x, dumps) = (data("engines/traps/x.npy"), folder.path().join("dumps.npz"));
    std::fs::copy(data("engines/traps/hooks.npz"), &dumps).unwrap();
    let (input, mut scene) = (read_tensor(&x), Scene::of(Source::File(x.clone())));
    scene.set_network(NetworkChoice::new(ModelSource::File(data("engines/traps/m.onnx"))));
    let network = scene.lower(input.shape()).unwrap().network;
    let found = Dumps::find(&dumps, &network).unwrap();
    let comparison = Comparison::new(&network, input.into(), found, &progress).unwrap();
    assert!(comparison.examine(&network, 0, &progress).unwrap().is_right());

    std::fs::copy(data("engines/traps/cast.npz"), &dumps).unwrap();
    let refusal = comparison.examine(&network, 0, &progress).map(drop).unwrap_err();
    assert!(refusal.to_string().contains("compare the dumps again"), "{refusal}");
}
