//! Trained models. `tests/networks/make_data.py` writes the tiny ones, with their right answers.

mod answers;
mod channels_last;
mod commands;
mod downloads;
mod foreign;
mod formats;
pub mod intake;
mod integers;
mod names;
mod operators;
mod refusals;
mod sequences;
mod tokens;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

pub use commands::write_dumps;
use convscope::math::tensor::{Precision, Shape, Tensor};
use convscope::model::import::{Model, ModelSource};
use convscope::model::network::{Network, Settings};

use crate::fixture::{data, read_tensor};

pub const CASES: [&str; 9] = [
    "classifier",
    "mover",
    "veteran",
    "last",
    "attention",
    "dynamic",
    "resnet",
    "resnext",
    "mobilenet",
];

pub fn model_path(case: &str) -> PathBuf {
    let folder = data("networks").join(case);
    Some(folder.join("model.onnx")).filter(|file| file.exists()).unwrap_or(folder)
}

pub fn model(case: &str) -> Arc<Model> {
    ModelSource::File(model_path(case)).read().unwrap()
}

pub fn input(case: &str) -> Tensor {
    read_tensor(&data("networks").join(case).join("x.npy"))
}

pub fn settings(input: Shape) -> Settings<'static> {
    static NO_EDITS: BTreeMap<String, convscope::model::network::Edit> = BTreeMap::new();
    Settings { input, precision: Precision::F32, statistics: None, edits: &NO_EDITS }
}

pub fn network(case: &str) -> Network {
    Network::new(model(case), settings(input(case).shape())).unwrap()
}

/// The axes and values of each layer, by its name.
pub fn answers(case: &str) -> BTreeMap<String, (Vec<usize>, Vec<f32>)> {
    arrays_in(&data("networks").join(case).join("answers.npz"))
}

/// Those of floats in a .npz.
pub fn arrays_in(path: &std::path::Path) -> BTreeMap<String, (Vec<usize>, Vec<f32>)> {
    let file = std::fs::File::open(path).unwrap();
    let mut archive = zip::ZipArchive::new(file).unwrap();
    let names: Vec<String> = archive.file_names().map(|name| name.unwrap().into()).collect();
    let read = |name: String| {
        let mut bytes = Vec::new();
        archive.by_name(&name).unwrap().read_to_end(&mut bytes).unwrap();
        let npy = npyz::NpyFile::new(&bytes[..]).unwrap();
        let dims = npy.shape().iter().map(|&len| len as usize).collect();
        (name.trim_end_matches(".npy").into(), (dims, npy.into_vec().unwrap()))
    };
    names.into_iter().filter(|name| name != "files.npy").map(read).collect()
}

/// Within `tolerance` of the largest right value.
#[track_caller]
pub fn assert_close(got: &[f32], right: &[f32], tolerance: f32, label: &str) {
    assert_eq!(got.len(), right.len(), "{label}");
    let peak = right.iter().fold(0.0, |peak, value| value.abs().max(peak));
    for (i, (got, right)) in got.iter().zip(right).enumerate() {
        assert!((got - right).abs() <= tolerance * peak, "{label}[{i}] is {got}, not {right}");
    }
}
