use std::collections::BTreeMap;
use std::fs;

use convscope::math::tensor::{Frame, Index, Shape, Tensor};
use convscope::source::{
    Axes, FeedOptions, FeedSize, Reading, Sample, Source, read, read_array, resize, stored_dtype,
    write_npy,
};
use serde::Deserialize;
use strum::VariantArray;

use super::input;

/// What is wrong with the file's reading, if anything.
fn fault(name: &str, shape: Shape, expected: &[f32], tolerance: f32) -> Option<String> {
    let got = match read(&input(name), None) {
        Ok(reading) => reading.frame.into_tensor(),
        Err(error) => return Some(error.to_string()),
    };
    if got.shape() != shape {
        return Some(format!("{name} is {}, not {shape}", got.shape()));
    }
    let close = |a: f32, b: f32| {
        a == b
            || a.is_nan() && b.is_nan()
            || (a - b).abs() <= tolerance * b.abs().clamp(1.0, f32::MAX)
    };
    let (a, b) = got.values().iter().zip(expected).find(|&(&a, &b)| !close(a, b))?;
    Some(format!("{name} has {a} for {b}"))
}

fn refusal(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read(file.path(), None).unwrap_err().to_string()
}

fn read_written(dims: &[usize], axes: Option<Axes>) -> Result<Reading, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let values: Vec<f32> = (0..dims.iter().product()).map(|n: usize| n as f32).collect();
    write_npy(file.as_file(), dims, &values).unwrap();
    read(file.path(), axes).map_err(|error| error.to_string())
}

#[test]
fn files_as_people_save_them_read_to_the_listed_values() {
    #[derive(Deserialize)]
    struct Case {
        file: String,
        expected: Option<String>,
        tolerance: Option<f32>,
    }
    let cases: Vec<Case> =
        serde_json::from_slice(&fs::read(input("manifest.json")).unwrap()).unwrap();
    let faults = cases.iter().filter_map(|case| {
        let expected =
            npyz::NpyFile::new(fs::File::open(input(case.expected.as_ref()?)).unwrap()).unwrap();
        let mut shape = [1; 4];
        shape
            .iter_mut()
            .rev()
            .zip(expected.shape().iter().rev())
            .for_each(|(to, &n)| *to = n as usize);
        fault(&case.file, shape.into(), &expected.into_vec().unwrap(), case.tolerance.unwrap())
    });
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_depth_order_and_orientation_reads_as_python_wrote_it() {
    #[derive(Deserialize)]
    struct Case {
        shape: Shape,
        values: Vec<f32>,
        tolerance: f32,
    }
    let cases: BTreeMap<String, Case> =
        serde_json::from_slice(&fs::read(input("kinds/manifest.json")).unwrap()).unwrap();
    let faults = cases.iter().filter_map(|(name, case)| {
        fault(&format!("kinds/{name}"), case.shape, &case.values, case.tolerance)
    });
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
    assert_eq!(stored_dtype(&input("tensors/f16_chw.npy")).unwrap(), "float16");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_doubles_read() {
    let values = read_array(&input("kinds/long_double.npy")).unwrap().into_floats();
    assert_eq!(values, [1.5, -0.1, 0.0, f32::INFINITY]);
}

#[test]
fn bad_files_are_refused_by_name_and_cause() {
    for (name, cause) in [
        ("bad/empty.png", "empty"),
        ("bad/truncated.png", "truncated"),
        ("bad/truncated.jpg", "truncated"),
        ("bad/truncated.npy", "truncated"),
        ("bad/text.png", "text, but not a matrix"),
        ("bad/claims_100000x100000.png", "100000×100000 is too large"),
        ("bad/pickled_object.npy", "object arrays are not supported"),
        ("bad/ragged.csv", "line 2: the rows differ in length"),
        ("bad/absent.png", "no such file"),
        ("bad", "folder"),
        ("kinds/complex.npy", "complex64 arrays"),
        ("kinds/two_arrays.npz", "weight, bias"),
    ] {
        let message = read(&input(name), None).unwrap_err().to_string();
        let (path, said) = message.split_once(": ").unwrap();
        assert!(path.ends_with(name) && said.contains(cause), "{message}");
    }
}

#[test]
fn files_that_lie_about_their_size_are_refused() {
    let npy = |shape: &str| {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}\n");
        [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
    };
    assert!(refusal(&npy("30000, 30000")).contains("truncated"));
    assert!(refusal(&npy("4294967296, 4294967296, 4")).contains("too large"));
    assert!(refusal(&npy("0, 3")).contains("no values"));
    assert!(refusal(b"\x93NUMPY\x02\0\xff\xff\xff\xff{}").contains("header claims"));
    assert!(refusal(b"P6 16000 16000 255\n\0\0\0").contains("truncated"));
    let mut jpeg = fs::read(input("images/grey.jpg")).unwrap();
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0x30, 0, 0x30, 0]);
    assert!(refusal(&jpeg).contains("truncated"));
}

#[test]
fn half_a_file_never_reads() {
    for name in [
        "images/progressive.jpg",
        "images/interlaced.png",
        "images/lossless.webp",
        "images/lossy.webp",
        "images/rgb24.bmp",
        "images/sensor16.tiff",
        "images/binary_colour.ppm",
        "tensors/one_array.npz",
    ] {
        let bytes = fs::read(input(name)).unwrap();
        let message = refusal(&bytes[..bytes.len() / 2]);
        assert!(
            message.contains("truncated") || message.contains("cannot be decoded"),
            "{message}"
        );
    }
}

#[test]
fn channels_last_is_noticed_and_can_be_overruled() {
    let guessed = read_written(&[2, 40, 300, 3], None).unwrap();
    let expected = Tensor::from_fn(Shape::new(2, 3, 40, 300), |at| {
        (((at.n * 40 + at.y) * 300 + at.x) * 3 + at.c) as f32
    });
    assert!(guessed.frame.into_tensor() == expected);
    assert!(guessed.note.unwrap().contains("channels-last"));
    let shape =
        |dims: &[usize], axes| <[usize; 4]>::from(read_written(dims, axes).unwrap().frame.shape());
    assert_eq!(shape(&[17, 17, 4], None), [1, 4, 17, 17]);
    assert_eq!(shape(&[28, 28, 1], None), [1, 1, 28, 28]);
    assert_eq!(shape(&[2, 30, 30, 16], None), [2, 16, 30, 30]);
    assert_eq!(shape(&[30, 30, 17], None), [1, 30, 30, 17]);
    assert_eq!(shape(&[16, 17, 3], None), [1, 16, 17, 3]);
    assert_eq!(shape(&[20, 20, 3], Some(Axes::Chw)), [1, 20, 20, 3]);
    assert_eq!(shape(&[2, 3, 5], Some(Axes::Hwc)), [1, 5, 2, 3]);
    assert!(read_written(&[2, 3, 5], Some(Axes::Nhwc)).unwrap_err().contains("3 axes"));
    assert!(read_written(&[2, 2, 2, 2, 2], None).unwrap_err().contains("5 axes"));
}

#[test]
fn written_arrays_are_what_numpy_wrote() {
    let path = input("tensors/f32_nchw.npy");
    let array = read_array(&path).unwrap();
    let mut written = Vec::new();
    write_npy(&mut written, &array.dims, &array.floats()).unwrap();
    let ours = npyz::NpyFile::new(&written[..]).unwrap();
    let numpys = npyz::NpyFile::new(fs::File::open(path).unwrap()).unwrap();
    assert_eq!((ours.shape(), ours.dtype()), (numpys.shape(), numpys.dtype()));
    assert_eq!(ours.into_vec::<f32>().unwrap(), numpys.into_vec::<f32>().unwrap());
}

#[test]
fn resizing_gives_pillows_bilinear_values() {
    let tensor =
        Tensor::from_fn(Shape::new(1, 1, 3, 7), |at| (at.x * at.x) as f32 - 10.0 * at.y as f32);
    for (height, width, expected) in [
        (2, 4, [-3.131, 1.05, 12.09, 26.5833, -15.631, -11.45, -0.41, 14.0833]),
        (4, 2, [3.907, 20.9302, -2.343, 14.6802, -9.843, 7.1802, -16.093, 0.9302]),
        (1, 8, [-10.0, -9.1875, -6.9375, -3.1875, 2.0625, 8.8125, 17.0625, 26.0]),
    ] {
        let got = resize(&tensor, height, width);
        assert!(got.values().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{got:?}");
    }
}

#[test]
fn resizing_to_the_same_size_changes_nothing() {
    let mut tensor = Tensor::random(Shape::new(2, 5, 7, 9), 1);
    tensor[Index::new(1, 2, 3, 4)] = f32::INFINITY;
    assert_eq!(resize(&tensor, 7, 9), tensor);
}

#[test]
fn the_samples_decode_and_answer_to_their_other_names() {
    let shapes: Vec<_> =
        Sample::VARIANTS.iter().map(|sample| sample.tensor().shape().to_string()).collect();
    assert_eq!(shapes, ["1×3×512×512", "1×3×300×451", "1×3×400×600", "1×3×427×640", "1×1×512×512"]);
    assert_eq!("chelsea".parse(), Ok(Sample::Cat));
    assert_eq!("camera".parse::<Sample>().unwrap().to_string(), "cameraman");
}

#[test]
fn a_colour_photo_stays_bytes_and_is_scaled_with_no_rounding() {
    let path = input("images/rgb24.bmp");
    let frame = read(&path, None).unwrap().frame;
    assert!(matches!(frame, Frame::Rgb8(_)));
    let options = FeedOptions { axes: None, size: FeedSize::Exactly([5, 7]) };
    let scaled = Source::File(path).frame(options, 0).unwrap().frame.into_tensor();
    let expected = resize(&frame.into_tensor(), 5, 7);
    assert_eq!(scaled.shape(), expected.shape());
    assert!(scaled.values().iter().zip(expected.values()).all(|(a, b)| (a - b).abs() < 1e-6));
}

#[test]
fn npy_headers_read_in_every_form_that_numpy_reads() {
    for (version, header) in [
        (1, "{'shape': (1, 2), 'fortran_order': False, 'descr': '<f4'}\n"),
        (1, "{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 2L), }\n"),
        (1, "{\"descr\":\"<f4\",\"fortran_order\":False,\"shape\":(1,2,)}   \n"),
        (1, "{'descr': '=f4', 'fortran_order': False, 'shape': (1, 2)}\n"),
        (3, "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2)}\n"),
    ] {
        let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        let values = [1.5_f32, -2.0].map(f32::to_le_bytes);
        let parts =
            [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), values.as_flattened()];
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, parts.concat()).unwrap();
        let array = read_array(file.path()).unwrap_or_else(|error| panic!("{header}: {error}"));
        assert_eq!(
            (array.dims.clone(), array.into_floats()),
            (vec![1, 2], vec![1.5, -2.0]),
            "{header}"
        );
    }
}
