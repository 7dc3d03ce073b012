//! Finds the dumps in a folder or a file of arrays, and the layers that they are named after.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::CompareError;
use crate::base::files;
use crate::model::network::{Network, words};
use crate::source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayerDump {
    pub layer: usize,
    /// The file's name less its extension, or the array's.
    pub name: String,
    /// A file, or `FILE:NAME`.
    pub path: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Dumps {
    pub of_layers: Vec<LayerDump>,
    /// Of layers past the one at which the network stops.
    pub unreached: Vec<LayerDump>,
    /// Those that are named after no layer.
    pub strays: Vec<String>,
}

impl Dumps {
    /// `place` is a folder, a `.npz`, `.safetensors` or `.pt`, or one dump. In a name, any run of
    /// characters but letters and digits stands for any other.
    pub fn find(place: &Path, network: &Network) -> Result<Self, CompareError> {
        let mut dumps = Self::default();
        let named = named_in(place)?;
        let layers = network.find_loosely(&Vec::from_iter(named.iter().map(|(name, _)| &**name)));
        for ((name, path), layer) in named.into_iter().zip(layers) {
            match layer {
                Some(layer) if network.tensor(layer).is_ok() => {
                    dumps.of_layers.push(LayerDump { layer, name, path });
                }
                Some(layer) => dumps.unreached.push(LayerDump { layer, name, path }),
                None => dumps.strays.push(name),
            }
        }
        // The input alone must not clear an engine whose other dumps are misnamed.
        let has_layer = |dump: &LayerDump| dump.layer > 0 || dumps.strays.is_empty();
        if !dumps.of_layers.iter().any(has_layer) {
            let example = words(&network.layers[network.first_maps()].name);
            return Err(CompareError::NoDumps { place: place.into(), example });
        }
        dumps.strays.sort();
        Ok(dumps)
    }
}

/// The length of the file that holds a dump, and when it was written.
pub(super) type Stamp = Option<(u64, SystemTime)>;

pub(super) fn stamp(path: &Path) -> Stamp {
    let metadata = source::split_name(path).0.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn named_in(place: &Path) -> Result<Vec<(String, PathBuf)>, CompareError> {
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let unreadable = |cause| CompareError::Folder { folder: place.into(), cause };
    if let (_, Some(name)) = source::split_name(place) {
        return Ok(vec![(name.into(), place.into())]);
    }
    if place.is_file() {
        let in_file = |(name, _): (String, _)| {
            let mut path = place.as_os_str().to_owned();
            path.push(format!(":{name}"));
            (name, PathBuf::from(path))
        };
        let is_bundle = source::is_named_as_array(place) && files::extension(place) != "npy";
        return Ok(match is_bundle {
            true => source::list_arrays(place)?.into_iter().map(in_file).collect(),
            false => vec![(stem(place), place.into())],
        });
    }
    let mut named = Vec::new();
    for entry in place.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let is_dump = source::is_named_as_array(&path)
            || ["bin", "raw", "csv", "tsv", "txt"].contains(&&*files::extension(&path));
        if is_dump && !stem(&path).starts_with('.') {
            named.push((stem(&path), path));
        }
    }
    Ok(named)
}
