//! Dumps as people have them, and dumps that other engines made, through the program.

use convscope::math::layout::Layout;
use convscope::math::tensor::Tensor;
use serde_json::Value;
use tempfile::TempDir;

use super::command::diagnose;
use crate::fixture::{data, read_tensor};

/// `answer` is a verdict, or a fault's id.
fn check(folder: &std::path::Path, args: &str, answer: &str, said: &str) -> Result<(), String> {
    let (status, output, errors) = diagnose(folder, args.split(' ').chain(["--json"]));
    let report: Value = serde_json::from_str(&output).unwrap_or_default();
    let found = report["fault"].as_str().or(report["verdict"].as_str());
    let holds = found == Some(answer)
        && status == i32::from(!["match", "rounding"].contains(&answer))
        && report["explanation"].as_str().is_some_and(|it| it.contains(said));
    if holds { Ok(()) } else { Err(format!("{args}: not {answer}, {said:?}\n  {output}{errors}")) }
}

fn assert_all(results: impl IntoIterator<Item = Result<(), String>>) {
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn situations_from_public_bug_reports_get_their_answers() {
    let cases = [
        ("last-term", "dump.bin --pad 1", "sum-short", "728 of 1568 elements are wrong"),
        ("f16-overflow", "dump.bin --pad 1 --bias b.npy", "overflow", "2569 of 3168"),
        ("int32", "dump.bin --pad 1", "match", "read as i32"),
        ("int32", "dump.bin --pad 1 --type int32", "match", ""),
        ("winograd-f16", "f4x4.npy --pad 1", "rounding", "Winograd F(4×4) in f16"),
        ("winograd-f16", "f2x2.npy --pad 1", "rounding", ""),
        ("winograd-f16", "f4x4_f32.npy --pad 1", "match", ""),
        ("bias-multiplied", "dump.npy --bias b.npy", "output-scaled", "scales 6 maps"),
        ("groups-interleaved", "dump.npy --pad 1", "groups-interleaved", "only in 6 of 12 maps"),
        (
            "groups-interleaved",
            "dumpd.npy --pad 1 --input xd.npy --weights wd.npy",
            "groups-interleaved",
            "",
        ),
        ("k-overrun", "dump.npy", "sum-overrun", "32 terms for 24"),
        ("strided-weights", "dump_s.npy --weights ws.npy", "weights-other", "acts as"),
        ("conv1d", "dump.npy --pad 0,1", "tail-channels", ""),
        (
            "safetensors-dump",
            "t.safetensors:output --input t.safetensors:input --weights t.safetensors:weight --pad 1",
            "input-layout",
            "",
        ),
        ("tf-order", "dump.npy --weights w_hwio.npy --stride 2 --pad 1", "pad-offset", ""),
        ("one-layer", "header.bin", "match", "after a header of 32 bytes"),
        ("one-layer", "header.bin --offset 0x20 --type f32", "match", ""),
        ("one-layer", "oversize.bin", "match", "without its last 3712 bytes"),
        ("one-layer", "pitch128-right.bin", "match", "with rows 128 bytes apart"),
        ("one-layer", "renderdoc.csv", "match", "a table of 4 columns of values with 5 decimals"),
        ("one-layer", "run-twice.bin", "output-scaled", "its output by 2 "),
        ("one-layer", "out-flipped-y.bin", "output-moved", "upside down"),
        ("one-layer", "out-transposed.bin", "output-moved", "column by column"),
        ("one-layer", "no-halo.bin", "tile-seam", "8×8"),
        ("one-layer", "splitk-half.bin", "sum-short", "72 terms"),
        ("one-layer", "dispatch-floor.bin", "tail-pixels", "2 rows and the last 6 columns"),
        ("one-layer", "input-pitch.bin", "row-pitch", "input rows that lie 24 values apart"),
        ("one-layer", "pitch-readback.bin", "row-pitch", "output rows that lie 32 values apart"),
    ];
    assert_all(cases.map(|(folder, args, answer, said)| {
        let mut args = args.to_owned();
        let mut usual = vec![("--input", "x.npy"), ("--weights", "w.npy")];
        usual
            .extend([("--bias", "b.npy"), ("--pad", "1")].iter().filter(|_| folder == "one-layer"));
        for (flag, value) in usual {
            if !args.contains(flag) {
                args += &format!(" {flag} {value}");
            }
        }
        check(&data(format!("dumps/{folder}")), &args, answer, said)
    }));
}

/// `engines.json` has the arguments and the answer for each dump in `engines.npz`, and names the
/// call of PyTorch or ONNX Runtime that made it.
#[test]
fn what_pytorch_and_onnx_runtime_compute_is_judged_rightly() {
    let manifest = std::fs::read(data("dumps/engines.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&manifest).unwrap();
    assert!(cases.len() > 30);
    assert_all(cases.iter().map(|case| {
        let [args, answer, said] =
            ["args", "answer", "said"].map(|key| case[key].as_str().unwrap());
        check(&data("dumps"), &args.replace('@', "engines.npz:"), answer, said)
    }));
}

fn bytes(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// A copy of the files of `one-layer`, and its right output.
fn one_layer() -> (TempDir, Vec<f32>) {
    let (folder, from) = (TempDir::new().unwrap(), data("dumps/one-layer"));
    for name in ["x.npy", "w.npy", "b.npy"] {
        std::fs::copy(from.join(name), folder.path().join(name)).unwrap();
    }
    let raw = std::fs::read(from.join("header.bin")).unwrap();
    (folder, raw[32..].as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect())
}

#[test]
fn a_dump_is_found_in_its_file_and_judged_as_a_clean_one() {
    let (folder, right) = one_layer();
    let halves = |values: &[f32]| -> Vec<u8> {
        values.iter().flat_map(|&it| half::f16::from_f32(it).to_le_bytes()).collect()
    };
    let doubled: Vec<f32> = right.iter().map(|it| 2.0 * it).collect();
    let mut raced = right.clone();
    raced[700] += 1.0;
    let table = |values: &[f32], decimals: usize| {
        let row = |(at, row): (usize, &[f32])| {
            format!("{},{:.decimals$},{:.decimals$}\n", 8 * at, row[0], row[1])
        };
        values.chunks(2).enumerate().map(row).collect::<String>().into_bytes()
    };
    let rounded: Vec<f32> = right.iter().map(|&it| half::f16::from_f32(it).to_f32()).collect();
    let cases = [
        (
            "a.bin",
            [vec![7; 13], bytes(right.clone()), vec![255; 99]].concat(),
            "match",
            "of 13 bytes and without its last 99",
        ),
        ("b.bin", [vec![0; 64], halves(&right)].concat(), "rounding", "a header of 64 bytes"),
        // Twice the room is also the length of `nc16hw16`.
        (
            "c.bin",
            bytes([right.clone(), vec![0.0; right.len()]].concat()),
            "match",
            "its last 12672",
        ),
        ("d.bin", [vec![1; 20], bytes(doubled)].concat(), "output-scaled", "a header of 20 bytes"),
        ("e.bin", [bytes(raced.clone()), vec![0; 400]].concat(), "unknown", "1 of 3168 elements"),
        ("f.csv", table(&right, 3), "match", "2 columns of values with 3 decimals"),
        ("g.csv", table(&rounded, 6), "rounding", "the output to f16"),
        ("h.csv", table(&raced, 3), "unknown", "1 of 3168 elements"),
    ];
    assert_all(cases.map(|(name, contents, answer, said)| {
        std::fs::write(folder.path().join(name), contents).unwrap();
        let args = format!("{name} --input x.npy --weights w.npy --bias b.npy --pad 1");
        check(folder.path(), &args, answer, said)
    }));
}

#[test]
fn packed_inputs_and_weights_are_unpacked() {
    let (folder, right) = one_layer();
    let write =
        |name: &str, values| std::fs::write(folder.path().join(name), bytes(values)).unwrap();
    let packed = |name: &str, layout: &str| {
        let tensor: Tensor = read_tensor(&folder.path().join(name));
        layout.parse::<Layout>().unwrap().bind(tensor.shape(), 4).unwrap().pack(&tensor)
    };
    write("y.bin", right);
    write("x.bin", packed("x.npy", "nc4hw4"));
    write("w.bin", packed("w.npy", "o/4,c/4,ky,kx,c%4,o%4"));
    let args = "y.bin --input x.bin --input-shape 1,16,18,22 --input-layout nc4hw4 --bias b.npy --pad 1 \
        --weights w.bin --weights-shape 8,16,3,3 --weights-layout o/4,c/4,ky,kx,c%4,o%4";
    assert_all([check(folder.path(), args, "match", "")]);
}

#[test]
fn a_flag_that_cannot_be_honoured_is_refused() {
    let refusals = [
        ("header.bin --offset 99999", "--offset 99999: header.bin: it has only 12704 bytes"),
        ("header.bin --offset 1 --type f32", "no whole number of f32 values"),
        ("x.npy --type f16", "says itself how its numbers are stored"),
        ("x.npy --kind max-pool --weights w.npy", "--weights does not apply"),
        ("x.npy --kind average-pool --dilation 2", "--dilation does not apply"),
        ("x.npy --exclude-pad", "needs --kind average-pool"),
        ("x.npy --ceil", "--ceil needs"),
        ("x.npy --output-pad 1", "needs --kind transposed"),
        ("x.npy --to 4,4", "need --kind resize"),
        ("x.npy --kind resize", "needs --to or --scale"),
        ("x.npy --kind resize --scale 2 --pad 1", "none of the layer flags"),
        ("x.npy --kind resize --scale 1e9", "the resize would give"),
        ("x.npy --weights w.npy --input-zero-point 3", "are for integers"),
    ];
    for (args, message) in refusals {
        let args = args.split(' ').chain(["--input", "x.npy"]);
        let (status, _, errors) = diagnose(&data("dumps/one-layer"), args);
        assert!(status == 2 && errors.contains(message), "{message}: {errors}");
    }
}
