//! A finished scan as bytes for the cache, and the key that it is kept under.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use super::Best;
use crate::compute::graph::Graph;
use crate::math::op::Op;
use crate::math::tensor::Rgb8;
use crate::source::{self, Source};

/// Differs if any file of `source` has been added, removed, renamed or written.
pub(super) fn files_key(source: &Source) -> Option<u64> {
    let Source::File(path) = source else { return None };
    let mut files = match path.is_dir() {
        true => source::files_in(path).ok()?,
        false => vec![source::file_of(path).to_owned()],
    };
    files.sort();
    let mut hasher = DefaultHasher::new();
    for file in &files {
        stamp(&std::path::absolute(file).ok()?, &mut hasher)?;
    }
    Some(hasher.finish())
}

fn stamp(path: &Path, hasher: &mut DefaultHasher) -> Option<()> {
    let file = path.metadata().ok()?;
    (path, file.len(), file.modified().ok()?).hash(hasher);
    // A copy can keep the time of its original, but not these.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec()).hash(hasher);
    }
    Some(())
}

/// Of all that the graph computes, so that it covers the model, its edits and the normalisation.
pub(super) fn graph_key(graph: &Graph) -> u64 {
    let mut hasher = DefaultHasher::new();
    graph.precision.to_string().hash(&mut hasher);
    for (_, node) in graph.nodes() {
        node.inputs.hash(&mut hasher);
        let Op::Conv(conv) = &node.op else {
            format!("{:?}", node.op).hash(&mut hasher);
            continue;
        };
        format!("{:?}", (conv.geometry(), conv.groups(), conv.activation)).hash(&mut hasher);
        for constant in node.op.constants() {
            bytemuck::cast_slice::<f32, u8>(constant.values()).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// A line of JSON with the hits and the sizes of their patches, and then the patches' bytes.
pub(super) fn encode(best: &Best) -> Option<Vec<u8>> {
    let patches = || best.hits.iter().flatten().map(|hit| hit.patch.as_deref());
    let sizes: Vec<_> = patches().map(|patch| patch.map(|it| [it.height, it.width])).collect();
    let mut bytes = serde_json::to_vec(&(best, sizes)).ok()?;
    bytes.push(b'\n');
    patches().flatten().for_each(|patch| bytes.extend(&patch.bytes));
    Some(bytes)
}

pub(super) fn decode(bytes: &[u8]) -> Option<Best> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    let (mut best, sizes): (Best, Vec<Option<[usize; 2]>>) =
        serde_json::from_slice(&bytes[..end]).ok()?;
    let mut rest = &bytes[end + 1..];
    for (hit, size) in best.hits.iter_mut().flatten().zip(sizes) {
        let Some([height, width]) = size else { continue };
        let bytes = rest.split_off(..height.checked_mul(width)?.checked_mul(3)?)?.to_vec();
        hit.patch = Some(Arc::new(Rgb8 { width, height, bytes }));
    }
    Some(best)
}
