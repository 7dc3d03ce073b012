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
