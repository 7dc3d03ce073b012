use tempfile::TempDir;

use crate::cli::convscope;
use crate::fixture::{data, read_npy};

#[test]
fn convert_packs_as_the_originals_were_fed_and_unpacks_what_they_left() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("packed-conv/ragged-channels", "nhwc4", "nhwc4"),
        ("depthwise/k3-same-batch2", "nhc4w4", "n,y,c/4,x,c%4"),
        ("implicit-gemm/k3-relu", "nchw-cstep", "nc4hw4"),
        ("im2col-tiled/k2x3-strided", "nhc4w4", "im2col-tiled --size 2,3"),
    ];
    for (case, input, output) in cases {
        let golden = |name: &str| read_npy(&data("golden").join(case).join(name));
        let convert = |flags: String| {
            convscope(folder.path(), &format!("convert DATA/golden/{case}/{flags} -o out.npy"))
                .succeeds();
            read_npy(&folder.path().join("out.npy"))
        };
        assert_eq!(convert(format!("input.npy --to {input}")), golden("raw_input.npy"), "{case}");

        let (dims, expected) = golden("expected.npy");
        let shape = dims.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let (got_dims, got) = convert(format!("raw_output.npy --from {output} --shape {shape}"));
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
        assert!(got_dims == dims && got.iter().zip(&expected).all(is_close), "{case}");
    }
}

#[test]
fn convert_reads_headerless_halves_and_refuses_by_cause() {
    let folder = TempDir::new().unwrap();
    let convert = |flags: &str| convscope(folder.path(), &format!("convert {flags} -o out.npy"));
    // Two pixels of three channels, each with a spare lane.
    let halves = [1.1, 2.2, 3.3, 9.0, 4.4, 5.5, 6.6, 9.0].map(half::f16::from_f32);
    std::fs::write(folder.path().join("d.bin"), bytemuck::cast_slice(&halves)).unwrap();

    convert("d.bin --from nhwc4").refuses_for("--shape");
    convert("d.bin --from nchw --shape 1,3,1,2")
        .refuses_for("takes 24 (nchw) bytes in f32, and 12");
    convert("d.bin --from nhwc4 --shape 1,3,1,2 --type f32")
        .refuses_for("d.bin: the dump has 16 bytes");
    convert("d.bin --from nhwc4 --shape 1,0,1,2").refuses_for("above 0");
    convert("d.bin --from nhwc4 --shape 4000000000,4000000000,4000000000,2")
        .refuses_for("too large");
    convert("sample:astronaut --to im2col-tiled").refuses_for("--size");
    convert("sample:astronaut --to n,c/4,y,x").refuses_for("do not fit together");
    convert("sample:astronaut --to n,c/60000,y,x,c%60000").refuses_for("past the limit");
    assert!(!folder.path().join("out.npy").exists());

    convert("d.bin --from nhwc4 --shape 1,3,1,2 --type f16 --to nchw").succeeds();
    let expected = [0, 4, 1, 5, 2, 6].map(|i| halves[i].to_f32());
    assert_eq!(read_npy(&folder.path().join("out.npy")), (vec![6], expected.into()));
}
